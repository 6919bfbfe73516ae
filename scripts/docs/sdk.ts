import ts from "typescript";
import { code, fenced, link, oneLine, paragraphs, table } from "./markdown.ts";
import {
  checker,
  type Declaration,
  declarationOf,
  descriptionOf,
  exported,
  namedTypes,
  nameOf,
  publicMembers,
  tagsOf,
} from "./sdk-program.ts";

/** All that is exported, and all that those mention. Describing one adds what it mentions. */
const reached = new Set<Declaration>(exported);

function mention(declaration: Declaration): string {
  reached.add(declaration);
  return link(nameOf(declaration));
}

/** A type as the source writes it, with links for the SDK's own names. */
function written(node: ts.Node): string {
  const file = node.getSourceFile();
  let [text, from] = ["", node.getStart()];
  const visit = (child: ts.Node) => {
    const name = ts.isTypeReferenceNode(child) ? child.typeName : undefined;
    const declaration = name && declarationOf(checker.getSymbolAtLocation(name));
    if (declaration) {
      text += `${file.text.slice(from, name.getStart())}\0${mention(declaration)}\0`;
      from = name.end;
    }
    child.forEachChild(visit);
  };
  visit(node);
  return text + file.text.slice(from, node.end);
}

/** Makes code of all but the links, which lie between NULs. */
const withLinks = (text: string) =>
  oneLine(text)
    .split("\0")
    .map((part, index) => (index % 2 === 1 || part.trim() === "" ? part : part.replace(/\S(.*\S)?/, code)))
    .join("");

function signature(member: ts.ClassElement): string {
  if (!ts.isMethodDeclaration(member) && !ts.isConstructorDeclaration(member)) {
    const { type } = member as ts.PropertyDeclaration;
    return `: ${type ? written(type) : checker.typeToString(checker.getTypeAtLocation(member))}`;
  }
  const parameters = member.parameters.map((it) => {
    const name = ts.isIdentifier(it.name) ? it.name.text : "options";
    const type = it.type ? written(it.type) : checker.typeToString(checker.getTypeAtLocation(it));
    return `${name}${it.questionToken || it.initializer ? "?" : ""}: ${type}`;
  });
  return `(${parameters.join(", ")})${member.type ? `: ${written(member.type)}` : ""}`;
}

function explained(node: ts.Node, name: string): string {
  if (!descriptionOf(node)) throw new Error(`${name} has no TSDoc.`);
  return paragraphs(descriptionOf(node), ...tagsOf(node, "example").map((example) => fenced("ts", example)));
}

function classSection(declaration: ts.ClassDeclaration): string {
  const owner = nameOf(declaration);
  const members = publicMembers(declaration).map((member) => {
    const isStatic = ts.getCombinedModifierFlags(member) & ts.ModifierFlags.Static;
    const name = member.name ? `${isStatic ? `${owner}.` : ""}${member.name.getText()}` : `new ${owner}`;
    return `**${code(name)}**${withLinks(signature(member))}\\\n${explained(member, `${name} of ${owner}`)}`;
  });
  return paragraphs(`## ${owner}`, explained(declaration, owner), ...members);
}

const isRecord = (type: ts.Type) =>
  (type.flags & ts.TypeFlags.Object || type.isIntersection()) &&
  !checker.isArrayType(type) &&
  type.getProperties().length > 0;

/** The largest named type whose fields were all spread into this one. */
function largestPart(type: ts.Type) {
  const isShared = (field: ts.Symbol) => type.getProperty(field.name)?.declarations?.[0] === field.declarations?.[0];
  return [...namedTypes]
    .filter(([part]) => isRecord(part) && part.getProperties().every(isShared))
    .sort(([a], [b]) => b.getProperties().length - a.getProperties().length)[0];
}

/** A field's row, then those of the fields inside it. */
function fieldRows(field: ts.Symbol, prefix: string): string[][] {
  const [node] = field.declarations ?? [];
  const name = prefix + field.name;
  const inner: string[][] = [];
  const describe = (type: ts.Type, path: string): string => {
    const solid = type.getNonNullableType();
    const orNull = type.isUnion() && type.types.some(({ flags }) => flags & ts.TypeFlags.Null) ? " | null" : "";
    const named = namedTypes.get(solid);
    if (named && (isRecord(solid) || solid.isUnion())) return `\0${mention(named)}\0${orNull}`;
    if (checker.isArrayType(solid)) {
      return `${describe(checker.getTypeArguments(solid as ts.TypeReference)[0] as ts.Type, `${path}[]`)}[]${orNull}`;
    }
    if (type.flags & ts.TypeFlags.Unknown) return "unknown";
    if (!isRecord(solid)) return checker.typeToString(solid, undefined, ts.TypeFormatFlags.NoTruncation) + orNull;
    const part = largestPart(solid);
    const rest = solid.getProperties().filter(({ name }) => !part?.[0].getProperty(name));
    inner.push(...rest.flatMap((it) => fieldRows(it, `${path}.`)));
    return part ? `(\0${mention(part[1])}\0 & object)${orNull}` : `object${orNull}`;
  };
  let type: string;
  if (node && ts.isMethodSignature(node)) type = `() => ${node.type?.getText()}`;
  else if (node && ts.isPropertySignature(node) && node.type) type = written(node.type);
  else type = describe(checker.getTypeOfSymbol(field), name);
  const mark = field.flags & ts.SymbolFlags.Optional ? "?" : "";
  return [[code(name + mark), withLinks(type), node ? descriptionOf(node) : ""], ...inner];
}

function fields(type: ts.Type): string {
  const named = type.getProperties().filter(({ name }) => !name.startsWith("__@"));
  const rows: string[][] = [];
  for (const row of named.flatMap((field) => fieldRows(field, ""))) {
    const last = rows.at(-1);
    // Neighbours of one type that need no explanation share a row.
    if (last && last[1] === row[1] && !last[2] && !row[2]) last[0] += `, ${row[0]}`;
    else rows.push(row);
  }
  return table(["Field", "Type", "Meaning"], rows);
}

function typeSection(declaration: ts.InterfaceDeclaration | ts.TypeAliasDeclaration): string {
  const type = checker.getTypeAtLocation(declaration);
  let body: string;
  if (ts.isTypeAliasDeclaration(declaration) && !/typeof|Omit</.test(declaration.type.getText())) {
    body = withLinks(written(declaration.type));
  } else if (isRecord(type)) body = fields(type);
  else if (type.isUnion() && type.types.every(isRecord)) body = paragraphs("One of:", ...type.types.map(fields));
  else {
    const format = ts.TypeFormatFlags.NoTruncation | ts.TypeFormatFlags.InTypeAlias;
    body = code(checker.typeToString(type, undefined, format));
  }
  return paragraphs(`### ${nameOf(declaration)}`, descriptionOf(declaration), body);
}

const sections = new Map<Declaration, string>();
for (const it of reached) sections.set(it, ts.isClassDeclaration(it) ? classSection(it) : typeSection(it));

/** The names that have a heading in the reference. */
export const sdkNames = new Set([...reached].map(nameOf));

export function sdkReference(): string {
  const byName = [...reached].sort((a, b) => nameOf(a).localeCompare(nameOf(b), "en"));
  const rank = (it: Declaration) => ["Files", "TaskHandle", "Basefork"].indexOf(nameOf(it));
  const classes = byName.filter(ts.isClassDeclaration).sort((a, b) => rank(b) - rank(a));
  return paragraphs(
    `${classes.map(mention).join(" · ")} · [Types](#types)`,
    ...classes.map((it) => sections.get(it)),
    "## Types",
    ...byName.filter((it) => !ts.isClassDeclaration(it)).map((it) => sections.get(it)),
  );
}
