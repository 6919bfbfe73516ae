import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Engine } from "../../src/providers/docker/engine.ts";
import { describeConformance } from "./conformance.ts";
import { describeEgress } from "./docker-egress.ts";
import { useDocker } from "./docker-fixtures.ts";
import { run, shell } from "./sandbox-shell.ts";
import { describeStories } from "./stories.ts";

const docker = useDocker();

describeConformance(docker, { lanes: 3 });
describeStories(docker.setup);

describe("on Docker", () => {
  test("a sandbox is confined and limited, is metered, and is stopped at its disk limit", async () => {
    const { provider, image, name } = await docker.newSubject();
    await provider.create("a", { image });
    await expect(provider.setResources("a", { processes: 5000 })).rejects.toMatchObject({ code: "unsupported" });
    await provider.start("a");
    const { HostConfig, Mounts } = await docker.engine.api.getContainer(name("a")).inspect();
    expect(HostConfig).toMatchObject({ Privileged: false, PidsLimit: 4096, PortBindings: null });
    expect(Mounts.filter(({ Type }) => Type === "bind")).toEqual([]);
    expect(await shell(provider, "a", "grep -E '^(CapBnd|NoNewPrivs|Seccomp):' /proc/self/status", "root")).toBe(
      "CapBnd:\t00000000000c04fb\nNoNewPrivs:\t1\nSeccomp:\t2",
    );
    expect(await shell(provider, "a", "cat /proc/net/if_inet6")).toMatch(/^0{31}1 .* lo$/m);

    await provider.setResources("a", { memoryBytes: 2 ** 27, cpus: 1.5, diskBytes: 2 ** 22 });
    const hungry = await run(provider, "a", "node -e 'Buffer.alloc(2 ** 28, 1)'");
    expect(hungry.stderr).toContain("memory limit is 128 MiB");
    const { cpuSeconds, memoryBytes } = await provider.meter("a");
    expect([cpuSeconds > 0, memoryBytes > 2 ** 20, memoryBytes < 2 ** 27]).toEqual([true, true, true]);

    await run(provider, "a", "head -c 8M /dev/zero >large; sleep 100").catch(() => {});
    const stopped = { code: "resource_limit", message: expect.stringContaining("disk limit of 4 MiB") };
    await expect(provider.connect("a")).rejects.toMatchObject(stopped);
    expect(await provider.meter("a")).toBeUndefined();
    await provider.start("a");
    expect(await shell(provider, "a", "rm large; echo freed")).toBe("freed");
  });

  test("pause and resume take effect while a late event has the engine report the state before", async () => {
    const { provider, image, name } = await docker.newSubject();
    await provider.create("a", { image });
    await provider.start("a");
    const inspect = () => docker.engine.api.getContainer(name("a")).inspect();
    const spy = vi.spyOn(Engine.prototype, "inspect");
    onTestFinished(() => spy.mockRestore());
    await provider.pause("a");
    for (const verb of ["pause", "resume", "resume", "pause"]) {
      const found = await inspect();
      spy.mockResolvedValueOnce({ ...found, State: { ...found.State, Paused: !found.State.Paused } });
      await provider[verb]("a");
      await expect.poll(async () => (await inspect()).State.Paused, { timeout: 5_000 }).toBe(verb === "pause");
    }
  });

  test("a checkpoint holds an image's volumes, is counted once, and goes with its last fork", async () => {
    const { provider, homeId } = await docker.newSubject();
    const { api } = docker.engine;
    const changes = ["VOLUME /data", 'ENV KEPT="a \\$b"', "USER 1000", 'ENTRYPOINT ["false"]'];
    await docker.engine.buildImage("test.local/data", { node: false, changes });
    await provider.create("a", { image: await provider.resolveImage([], "test.local/data") });
    await provider.start("a");
    await shell(provider, "a", "mkdir -p /data; head -c 3145728 /dev/urandom >/data/rows", "root");
    await provider.checkpoint("a", "saved");
    await provider.create("b", { checkpoint: "saved" });
    await provider.destroy("a");
    await provider.start("b");
    expect(await shell(provider, "b", 'stat -c %s /data/rows; echo "$KEPT"')).toBe("3145728\na $b");

    const shared = (await provider.holdings()).filter(({ holders }) => holders.toSorted().join() === "b,saved");
    expect(shared.filter(({ bytes }) => bytes > 3e6 && bytes < 4e6)).toHaveLength(1);
    await provider.deleteCheckpoint("saved");
    await provider.destroy("b");
    expect(await api.listImages({ all: true, filters: { label: [`basefork.home=${homeId}`] } })).toEqual([]);
    expect((await api.listVolumes()).Volumes.filter(({ Name }) => !Name.startsWith("basefork-"))).toEqual([]);
    expect(await provider.prune()).toEqual([{ name: "the agent's Node", bytes: expect.any(Number) }]);
    expect(await provider.holdings()).toEqual([]);
  });

  test("an engine that is down and a missing image give their causes, and nothing is deleted", async () => {
    const { provider, image, home, open } = await docker.newSubject();
    await provider.create("a", { image });
    const down = open({}, `unix://${home}/absent.sock`);
    const unavailable = { code: "provider_unavailable", message: expect.stringMatching(/ENOENT.*absent.sock/) };
    for (const call of ["list", "connect", "start", "stop", "destroy", "deleteCheckpoint", "deleteCache"]) {
      await expect(down[call]("a")).rejects.toMatchObject(unavailable);
    }
    expect(existsSync(join(home, "docker/sandboxes/a"))).toBe(true);
    expect(await down.diagnose()).toMatchObject({ ok: false, checks: [{ detail: unavailable.message }] });

    const missing = await provider.resolveImage([], "127.0.0.1:1/absent:1");
    await expect(provider.create("b", { image: missing })).rejects.toMatchObject({
      code: "image_unavailable",
      message: expect.stringContaining("connection refused"),
    });
    await expect(provider.resolveImage([{ name: "docker", version: "*" }])).rejects.toMatchObject({
      code: "unsupported",
    });
  });

  test("a prune spares a stopped sandbox, containers that vanish are told of, and one that isn't this home's is left alone", async () => {
    const { provider, image, name, homeId } = await docker.newSubject();
    const { api } = docker.engine;
    const stranger = await api.createContainer({ name: name("b"), Image: "test.local/node:20", Cmd: ["true"] });
    onTestFinished(() => stranger.remove());
    await expect(provider.create("b", { image })).rejects.toMatchObject({ code: "provider_refused" });
    await provider.destroy("b");
    expect((await stranger.inspect()).State.Status).toBe("created");

    await provider.create("a", { image });
    await provider.start("a");
    await shell(provider, "a", "echo kept >file");
    await api.getContainer(name("a.gateway")).remove({ force: true });
    await expect(provider.setEgress("a", "none")).rejects.toMatchObject({ code: "not_running" });
    await api.pruneContainers({ filters: { label: [`basefork.home=${homeId}`] } });
    expect((await api.getContainer(name("a")).top()).Processes).toHaveLength(1);
    await provider.start("a");
    expect(await shell(provider, "a", "cat file")).toBe("kept");

    await api.getContainer(name("a")).remove({ force: true });
    const gone = { code: "not_running", message: expect.stringContaining("deleted outside Basefork") };
    await expect(provider.connect("a")).rejects.toMatchObject(gone);
    await expect(provider.start("a")).rejects.toMatchObject({ code: "not_found" });
    await provider.destroy("a");
  });
});

describeEgress(docker);

test("after all that, the engine holds no container, stray volume or untagged image of Basefork's", async () => {
  const { api } = docker.engine;
  const filters = { label: ["basefork.home"], dangling: ["true"] };
  await vi.waitFor(async () => expect(await api.listContainers({ all: true })).toEqual([]), 30_000);
  expect(await api.listImages({ filters })).toEqual([]);
  expect((await api.listVolumes()).Volumes.filter(({ Name }) => !/\.(share|cache)$/.test(Name))).toEqual([]);
});
