import { existsSync, readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import type { CommandSpec, Reply, Requests } from "../../protocol/calls.ts";
import type { BuildInputs } from "../../protocol/compose.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import { layout } from "../../protocol/layout.ts";
import { contentHash } from "../../protocol/manifest.ts";
import { replaceFile } from "../../protocol/replace-file.ts";
import { type Call, wholeUpload } from "../call.ts";
import { exec } from "../commands/exec.ts";
import { inspectImage, open } from "../engine/api.ts";
import { engineReady } from "../engine/engine.ts";
import { currentStack, imagesChanged, type Stack } from "./stack.ts";
import { makeVolumes } from "./volumes.ts";

/** What each service's image was last built from. Checkpoints keep it, as they do the images. */
type Builds = Record<string, BuildInputs & { settings: string }>;
const buildsPath = `${layout.agentState}/compose-builds.json`;

const readBuilds = (): Builds => (existsSync(buildsPath) ? JSON.parse(readFileSync(buildsPath, "utf8") || "{}") : {});

const recordBuilds = (changes: Partial<Builds>) =>
  replaceFile(buildsPath, JSON.stringify({ ...readBuilds(), ...changes }));

const settingsOf = ({ model }: Stack, name: string) =>
  contentHash().update(JSON.stringify(model.services?.[name]?.build)).digest("hex");

export async function outdatedImages({
  inputs,
  compare,
}: Requests["outdatedImages"]): Promise<Reply<"outdatedImages">> {
  const stack = await currentStack();
  const builds = readBuilds();
  const all = [...stack.services].map(([name, service]) => ({ name, ...stack.model.services?.[name], ...service }));
  const built = all.filter(({ build }) => build);
  const isCurrent = (name: string) =>
    builds[name]?.settings === settingsOf(stack, name) && builds[name][compare] === inputs[name]?.[compare];
  return {
    pull: all
      .filter(({ image, imageName }) => !image && !built.some((other) => other.imageName === imageName))
      .map(({ name, imageName, pull_policy }) => ({
        service: name,
        image: imageName,
        allowed: pull_policy !== "never",
      })),
    build: built.filter(({ name, image }) => !image || !isCurrent(name)).map(({ name }) => name),
  };
}

export async function makeImages({ action, services, inputs, ...rest }: Requests["makeImages"], call: Call) {
  const stack = await currentStack();
  if (action === "build") forgetBuilds({ services });
  const command =
    action === "pull" ? stack.command("--progress=plain", "pull", "--", ...services) : bake(stack, services);
  const outcome = await exec({ ...command, ...rest }, call).finally(imagesChanged);
  if (outcome.exitCode !== 0 || action === "pull") return outcome;
  const records = services.map((name) => [name, { ...inputs[name], settings: settingsOf(stack, name) }]);
  recordBuilds(Object.fromEntries(records));
  // In a base, this spares each fork a copy of the image's files.
  await makeVolumes(await currentStack(), services);
  return outcome;
}

/** What `docker compose build` does, less its check of Buildx's version, which some builds of Buildx don't state. */
function bake(stack: Stack, services: string[]): CommandSpec {
  const { command, env, user } = stack.command("build", "--print", "--", ...services);
  const script = '"$@" | docker buildx bake --progress=plain --allow=network.host --file=-';
  const settings = { BUILDX_BAKE_ENTITLEMENTS_FS: "0", BUILDX_GIT_INFO: "0", BUILDX_NO_DEFAULT_ATTESTATIONS: "1" };
  return { command: ["/bin/sh", "-c", script, "sh", ...command], env: { ...env, ...settings }, user };
}

export function forgetBuilds({ services }: Requests["forgetBuilds"]) {
  recordBuilds(Object.fromEntries(services.map((name) => [name, undefined])));
  return {};
}

export async function missingImages({ images }: Requests["missingImages"]): Promise<Reply<"missingImages">> {
  await engineReady();
  const found = await Promise.all(images.map(inspectImage));
  return { missing: images.filter((_, index) => !found[index]) };
}

export async function loadImages(_: Requests["loadImages"], call: Call) {
  async function* archive() {
    for await (const { payload } of wholeUpload(call)) yield payload;
  }
  const response = await open("POST", "/images/load?quiet=1", { body: archive(), signal: call.signal });
  const answer = await text(response).finally(imagesChanged);
  // A failure that comes after the first bytes is reported in the body alone.
  if (response.statusCode === 200 && !answer.includes('"errorDetail"')) return {};
  throw new BaseforkError("image_unavailable", `The host's images could not be loaded: ${answer.trim().slice(-1000)}`, {
    hint: "Check that the disk has room, and that the images are for this machine's architecture.",
  });
}
