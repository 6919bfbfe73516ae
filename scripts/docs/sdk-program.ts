import { join } from "node:path";
import ts from "typescript";
import { oneLine, sentence } from "./markdown.ts";

const root = join(import.meta.dirname, "../..");
const entry = join(root, "src/sdk/index.ts");
const { config } = ts.readConfigFile(join(root, "tsconfig.json"), ts.sys.readFile);
const program = ts.createProgram([entry], ts.convertCompilerOptionsFromJson(config.compilerOptions, root).options);

export const checker = program.getTypeChecker();

export type Declaration = ts.ClassDeclaration | ts.InterfaceDeclaration | ts.TypeAliasDeclaration;

const isDeclaration = (node: ts.Node): node is Declaration =>
  ts.isClassDeclaration(node) || ts.isInterfaceDeclaration(node) || ts.isTypeAliasDeclaration(node);

const ownFiles = program.getSourceFiles().filter(({ fileName }) => !fileName.includes("/node_modules/"));

export const nameOf = (declaration: Declaration) => declaration.name?.text ?? "";

/** The declaration of a type, unless it is the language's or Node's. */
export function declarationOf(symbol: ts.Symbol | undefined): Declaration | undefined {
  const target = symbol && symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
  return target?.declarations?.filter(isDeclaration).find((it) => ownFiles.includes(it.getSourceFile()));
}

const entryModule = checker.getSymbolAtLocation(program.getSourceFile(entry) as ts.SourceFile) as ts.Symbol;

/** What the package exports. */
export const exported = checker.getExportsOfModule(entryModule).flatMap((symbol) => declarationOf(symbol) ?? []);

/** The types of the API by identity, since one that is inferred from a schema keeps no name of its own. */
export const namedTypes = new Map(
  [
    ...ownFiles
      .filter(({ fileName }) => fileName.includes("/src/api/"))
      .flatMap((it) => it.statements.filter(isDeclaration)),
    ...exported,
  ].map((declaration) => [checker.getTypeAtLocation(declaration), declaration]),
);

const commentOn = (node: ts.Node) => ts.getJSDocCommentsAndTags(node).findLast(ts.isJSDoc);

/** The `schema` of `z.infer<typeof schema>`. */
function schemaOf({ type }: ts.TypeAliasDeclaration) {
  const query = ts.isTypeReferenceNode(type) ? type.typeArguments?.[0] : undefined;
  return query && ts.isTypeQueryNode(query) ? checker.getSymbolAtLocation(query.exprName)?.valueDeclaration : undefined;
}

/** Its TSDoc. Failing that, an inferred type has its schema's, and a schema's field the text given to `describe`. */
export function descriptionOf(node: ts.Node): string {
  const schema = ts.isTypeAliasDeclaration(node) && !commentOn(node) ? schemaOf(node) : undefined;
  if (schema) return descriptionOf(schema);
  const described = ts.isPropertyAssignment(node) ? /\.describe\("(.*)"\)$/.exec(node.getText())?.[1] : undefined;
  return sentence(oneLine(ts.getTextOfJSDocComment(commentOn(node)?.comment) ?? described ?? ""));
}

export const tagsOf = (node: ts.Node, name: string) =>
  (commentOn(node)?.tags ?? [])
    .filter(({ tagName }) => tagName.text === name)
    .map(({ comment }) => ts.getTextOfJSDocComment(comment) ?? "");

/** Those that a user can reach, in the source's order. */
export const publicMembers = ({ members }: ts.ClassDeclaration) =>
  members.filter(
    (member) =>
      !(ts.getCombinedModifierFlags(member) & (ts.ModifierFlags.Private | ts.ModifierFlags.Override)) &&
      !(member.name && ts.isPrivateIdentifier(member.name)) &&
      tagsOf(member, "internal").length === 0,
  );
