import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isRemote } from "../api/worktree.ts";
import { Bases } from "../bases/bases.ts";
import { Admissions } from "../network/admissions.ts";
import { hostnameOf, isLoopbackName } from "../network/loopback.ts";
import { agentOf } from "../operations/fenced-provider.ts";
import { Leases } from "../operations/leases.ts";
import { Operations } from "../operations/operations.ts";
import { Addresses } from "../previews/addresses.ts";
import { Links } from "../previews/links.ts";
import { PreviewProxy } from "../previews/proxy.ts";
import { Projects } from "../projects/projects.ts";
import { Templates } from "../projects/templates.ts";
import { BaseforkError } from "../protocol/errors.ts";
import { openProviders } from "../providers/catalog.ts";
import { Grants } from "../secrets/grants.ts";
import { SecretSets } from "../secrets/sets.ts";
import { SuppliedSecrets } from "../secrets/supplied.ts";
import { Revisions } from "../source/revisions.ts";
import { Uploads } from "../source/uploads/uploads.ts";
import { readWorktree } from "../source/worktree.ts";
import type { StorageContext } from "../storage/owners.ts";
import { StorageMeter } from "../storage/storage-meter.ts";
import { Store } from "../store/store.ts";
import { Activity } from "../tasks/activity.ts";
import { Connections } from "../tasks/connections.ts";
import type { TaskContext } from "../tasks/context.ts";
import { TaskEvents } from "../tasks/events.ts";
import { Spares } from "../tasks/spares/spares.ts";
import { meterReader } from "../usage/meter-reader.ts";
import { Usage } from "../usage/usage.ts";
import { storeFile } from "./home.ts";
import { log } from "./log.ts";
import { createMetrics } from "./metrics.ts";
import type { Settings } from "./settings.ts";
import { SignIns } from "./sign-ins.ts";
import { Tokens } from "./tokens.ts";

/** The daemon's parts, joined. */
export type Daemon = ReturnType<typeof wire>;

export function wire(home: string, settings: Settings) {
  const { limits } = settings;
  const store = new Store(join(home, storeFile));
  const { resources, network, images } = settings;
  const agentPath = join(import.meta.dirname, "agent.cjs");
  const provider = openProviders(
    { home, homeId: store.homeId, agentPath, resources, network, images },
    settings.providerTables,
  );
  const templates = new Templates(
    { builtIn: join(import.meta.dirname, "../templates"), added: join(home, "templates") },
    limits,
  );
  const scratch = join(home, "scratch");
  rmSync(scratch, { recursive: true, force: true });
  mkdirSync(scratch);
  const leases = new Leases(store);
  const sets = new SecretSets(store, join(home, "secrets.key"));
  const connections = new Connections(store);
  const readMeter = meterReader({
    open: (id) => connections.get(id)?.agent,
    dial: (own, id) => agentOf(own, store, id),
  });
  const usage = new Usage(store, settings.usage, readMeter);
  const port = () => Number(store.recall("port"));
  const addresses: Addresses = new Addresses({
    store,
    domain: settings.previews.domain,
    daemonPort: port,
    range: settings.previewPorts,
    handlersFor: (label) =>
      proxy.handlers(({ headers }) => {
        if (headers.host === undefined || isLoopbackName(hostnameOf(headers.host))) return label;
        throw new BaseforkError("forbidden", "A preview's own port answers only to localhost.", {
          hint: "Use the address that `basefork status` shows.",
        });
      }),
  });

  const context: TaskContext = {
    store,
    limits,
    capacity: settings.capacity,
    publicRegistries: settings.publicRegistries,
    acceptUnenforcedEgress: settings.acceptUnenforcedEgress,
    leases,
    connections,
    addresses,
    bases: new Bases(store, leases, limits, usage),
    grants: new Grants(store, sets, limits),
    spares: new Spares(
      { store, leases, limits, connections, meters: usage.meters, quotas: usage.quotas },
      settings.spares,
      (error) => log("A spare:", BaseforkError.from(error).message),
    ),
    events: new TaskEvents(),
    activity: new Activity(store),
    usage,
    revisions: new Revisions(scratch, limits),
    uploads: new Uploads(join(home, "uploads"), limits),
    scratch,
    supplied: new SuppliedSecrets(),
    provider,
    async readSource(project, worktree) {
      if (isRemote(worktree)) return context.uploads.read(project.id, worktree, null).source;
      return worktree === null ? templates.read(project.template ?? "") : readWorktree(worktree, limits);
    },
  };
  const storage: StorageContext = {
    ...context,
    home,
    defaultProvider: settings.defaultProvider,
    templateNames: () => templates.list().map(({ name }) => name),
  };
  const operations = new Operations();
  const metrics = createMetrics(store, operations);
  const tokens = new Tokens(store);
  const admissions = new Admissions();
  const links = new Links(store, settings.previews.isPrivate, (id) => tokens.isLive(id));
  const proxy = new PreviewProxy(context, {
    settings: settings.previews,
    addresses,
    links,
    admissions,
    onAnswer: (status) => metrics.previewAnswers.inc({ status }),
  });
  return {
    settings,
    context,
    storage,
    storageMeter: new StorageMeter(storage, (error) => log("Measuring storage:", BaseforkError.from(error).message)),
    addresses,
    proxy,
    sets,
    templates,
    port,
    projects: new Projects(store, settings.defaultProvider),
    operations,
    metrics,
    tokens,
    signIns: new SignIns(tokens),
    links,
    admissions,
  };
}
