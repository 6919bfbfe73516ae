import { once } from "node:events";
import { Agent, request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import WebSocket from "ws";
import { demoProfile, useHome } from "../support/demo-project.ts";
import { get } from "../support/home.ts";
import { listeningPorts } from "../support/ports.ts";

const { home, project } = useHome({ config: "[spares]\nmost = 0" });

test("bursts after 5 to 30 s of idling have no error, and streams outlast 70 s of silence", async () => {
  const task = await (await home.client()).up({ dir: project("quiet") });
  const { url } = task.previews[0];
  const { host, port } = new URL(url);
  const agent = new Agent({ keepAlive: true, maxSockets: 50 });
  const open = async (path, agent) =>
    (await once(request({ host: "127.0.0.1", port, path, headers: { host }, agent }).end(), "response"))[0];
  const burst = () =>
    Promise.all(Array.from({ length: 300 }, async () => (await (await open("/", agent)).toArray()).join("")));

  const events = await open("/events", false);
  const socket = new WebSocket(`ws://127.0.0.1:${port}`, { headers: { host } });
  await once(socket, "message");
  for (const idleSeconds of [0, 5, 15, 20, 30]) {
    await sleep(idleSeconds * 1000);
    expect(new Set(await burst())).toEqual(new Set(["hello"]));
  }
  await get(`${url}/announce`);
  expect(String((await once(events, "data"))[0])).toBe("data: news\n\n");
  socket.send("still here");
  expect(String((await once(socket, "message"))[0])).toBe("still here");
  for (const held of [agent, events]) held.destroy();
  socket.terminate();
  await task.remove({ force: true });
});

test("twenty clients that start, fail and remove tasks in a loop share and leak no port", {
  timeout: 900_000,
}, async () => {
  const basefork = await home.client();
  const failing = demoProfile.replace("node server.cjs", "exit 1");
  const dirs = [project("serving"), project("failing", { profile: failing })];
  const inUse = new Set();
  const client = async (_, index) => {
    for (let round = 0; round < 6; round++) {
      const [dir, name] = [dirs[(index + round) % 2], `t${index}`];
      const task = await basefork.up({ dir, name }).catch((error) => error);
      expect(task.state ?? task.code).toBe(dir === dirs[0] ? "running" : "service_exited");
      const address = task.previews?.[0].portUrl;
      if (address) {
        expect(inUse.has(address)).toBe(false);
        inUse.add(address);
        await task.files.write("page.txt", name);
        expect((await get(address)).text).toBe(name);
        inUse.delete(address);
      }
      await (await basefork.get(name, { dir })).remove({ force: true });
    }
  };
  await Promise.all(Array.from({ length: 20 }, client));
  const { pid, url } = await home.json(["daemon", "status"]);
  expect(await listeningPorts(pid)).toEqual([Number(new URL(url).port)]);
});
