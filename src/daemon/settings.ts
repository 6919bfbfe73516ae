import { existsSync, readFileSync } from "node:fs";
import { totalmem } from "node:os";
import { join } from "node:path";
import { z } from "zod";
import { defaultLimits, type Limits, longestTimeoutMs } from "../api/limits.ts";
import type { Warning } from "../api/warning.ts";
import { type HostNetwork, hostNetwork, networkSettings } from "../network/settings.ts";
import { resourceLimits } from "../profile/document.ts";
import { resourcesOf } from "../profile/resources.ts";
import { readToml } from "../profile/toml.ts";
import { byteSize, duration } from "../profile/units.ts";
import { BaseforkError } from "../protocol/errors.ts";
import type { Resources } from "../protocol/resources.ts";
import { providerKeys } from "../providers/catalog.ts";
import type { Host } from "../providers/contract.ts";
import { hostMemory } from "../providers/local/allowance.ts";
import { decode } from "../source/decoding.ts";
import type { Capacity } from "../tasks/context.ts";
import type { SpareSettings } from "../tasks/spares/spares.ts";
import { type UsageSettings, usageKeys, usageSettings } from "../usage/settings.ts";
import { type SharingSettings, sharingKeys, sharingSettings } from "./sharing-settings.ts";

const port = z.int().min(0).max(65535);
const count = z.int().min(1);
const wait = duration.refine((ms) => ms <= longestTimeoutMs, "must be at most 23 days");

const file = z.object({
  port: port.optional(),
  ...sharingKeys,
  preview_ports: z
    .tuple([port.min(1), port])
    .refine(([first, last]) => first <= last, "must be [first, last]")
    .default([4100, 4199]),
  max_running: count.optional(),
  least_free_memory: byteSize.default(2 ** 28),
  when_full: z.enum(["refuse", "stop_idle"]).default("refuse"),
  resources: resourceLimits.optional(),
  ...providerKeys,
  ...usageKeys,
  network: networkSettings,
  spares: z
    .object({
      most: z.int().min(0).default(16),
      idle: duration.default(30 * 60_000),
      least_free_memory: byteSize.default(Math.max(2 ** 29, Math.round(totalmem() / 20))),
    })
    .prefault({}),
  limits: z
    .object({
      command: wait.default(defaultLimits.commandMs),
      step: wait.optional(),
      readiness: wait.optional(),
      output_characters: count.default(defaultLimits.outputCharacters),
      log_tail_characters: count.default(defaultLimits.logTailCharacters),
      log_size: byteSize.default(defaultLimits.logBytes),
      // The upper bounds keep an answer within one frame.
      list_entries: count.max(10_000).default(defaultLimits.listEntries),
      hidden_names: z.array(z.string()).default(defaultLimits.hiddenNames),
      text_characters: count.max(1_000_000).default(defaultLimits.textCharacters),
      search_matches: count.max(2_000).default(defaultLimits.searchMatches),
      search: wait.default(defaultLimits.searchMs),
      search_file_size: byteSize.default(defaultLimits.searchFileBytes),
      source_files: count.default(defaultLimits.sourceFiles),
      source_size: byteSize.default(defaultLimits.sourceBytes),
      document_size: byteSize.default(defaultLimits.documentBytes),
    })
    .prefault({}),
});

/** The host's settings: config.toml in the home, and BASEFORK_PORT. */
export interface Settings extends SharingSettings {
  /** Undefined unless the user chose one. */
  port: number | undefined;
  previewPorts: { first: number; last: number };
  defaultProvider: string;
  /** The providers that may run a task whose egress they can't enforce. */
  acceptUnenforcedEgress: string[];
  publicRegistries: string[];
  images: Host["images"];
  /** Holds each provider's own table, by its name. */
  providerTables: Record<string, unknown>;
  network: HostNetwork;
  resources: Resources;
  capacity: Capacity;
  spares: SpareSettings;
  usage: UsageSettings;
  limits: Limits;
  warnings: Warning[];
}

export function readSettings(home: string): Settings {
  const path = join(home, "config.toml");
  const { value, warnings, errorAt } = readToml(
    existsSync(path) ? decode(readFileSync(path)) : "",
    path,
    file,
    "invalid_settings",
  );
  const { limits, preview_ports: range } = value;
  return {
    ...sharingSettings(value),
    port: portFromEnvironment() ?? value.port,
    previewPorts: { first: range[0], last: range[1] },
    defaultProvider: value.default_provider,
    acceptUnenforcedEgress: value.accept_unenforced_egress,
    publicRegistries: value.public_registries,
    images: value.images,
    providerTables: value,
    network: hostNetwork(value.network, process.env, warnings),
    resources: resourcesOf(value.resources),
    capacity: {
      maxRunning: value.max_running,
      hostMemoryBytes: hostMemory(),
      leastFreeBytes: value.least_free_memory,
      whenFull: value.when_full,
    },
    spares: { most: value.spares.most, idleMs: value.spares.idle, leastFreeBytes: value.spares.least_free_memory },
    usage: usageSettings(value, errorAt),
    limits: {
      commandMs: limits.command,
      stepMs: limits.step ?? defaultLimits.stepMs,
      readinessMs: limits.readiness ?? defaultLimits.readinessMs,
      remote: {
        stepMs: limits.step ?? defaultLimits.remote.stepMs,
        readinessMs: limits.readiness ?? defaultLimits.remote.readinessMs,
      },
      outputCharacters: limits.output_characters,
      logTailCharacters: limits.log_tail_characters,
      logBytes: limits.log_size,
      listEntries: limits.list_entries,
      hiddenNames: limits.hidden_names,
      textCharacters: limits.text_characters,
      searchMatches: limits.search_matches,
      searchMs: limits.search,
      searchFileBytes: limits.search_file_size,
      sourceFiles: limits.source_files,
      sourceBytes: limits.source_size,
      documentBytes: limits.document_size,
    },
    warnings,
  };
}

function portFromEnvironment(): number | undefined {
  const text = process.env.BASEFORK_PORT?.trim();
  if (!text) return undefined;
  if (port.safeParse(Number(text)).success) return Number(text);
  throw new BaseforkError("invalid_settings", `BASEFORK_PORT is "${text}", which is not a port.`, {
    hint: "Give a number up to 65535, or 0 for any free port.",
  });
}
