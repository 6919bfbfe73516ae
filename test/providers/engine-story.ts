import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { clearOut, run, shell } from "./sandbox-shell.ts";

const secret = "only-in-memory-4711";

const build = `mkdir -p root/bin && cp /bin/busybox root/bin && for name in sh cat ls rm head httpd sleep wget; do
  ln -s busybox root/bin/$name; done && tar -C root -c . | docker import - tiny && rm -r root
echo 1 >version
cat >Dockerfile <<END
FROM tiny
RUN head -c 20000000 /dev/urandom >/large && rm /bin/head
COPY version /version
END
docker build -q -t app .
docker run --rm -v data:/data app sh -c 'echo seed >/data/rows'`;

const stack = `cat >compose.yaml <<'END'
services:
  web: { image: app, command: httpd -f -p 80, ports: ["8080:80"], volumes: ["data:/data", "./version:/mounted:ro"] }
  clock:
    image: app
    init: true
    environment: [TOKEN]
    command: sh -c 'echo scratch >/scratch; while sleep 0.02; do echo >>/data/ticks; done'
    volumes: ["data:/data"]
volumes: { data: { external: true } }
END
TOKEN=${secret} docker compose up -d`;

/** Takes an engine through a base, two forks and a live checkpoint, and returns what each saw. */
export async function engineStory(provider, home: string) {
  const sh = (id, command, user = "user") => shell(provider, id, command, user);
  const inApp = (id, command) => sh(id, `docker run --rm -v data:/data app sh -c '${command}'`);
  const boot = async (id, origin) => {
    await provider.create(id, origin);
    await provider.start(id, { gated: true });
    await sh(
      id,
      `timeout 60 sh -c "until docker version; do sleep 0.05; done" >/dev/null 2>&1 || ! cat /run/engine/log`,
    );
  };
  const ticks = async () => Number(await sh("a", "wc -l </var/lib/docker/volumes/data/_data/ticks", "root"));
  try {
    await boot("base", { image: await provider.resolveImage([{ name: "docker", version: "*" }]) });
    await sh("base", build);
    await provider.stop("base");
    await provider.checkpoint("base", "base");
    await provider.destroy("base");

    await boot("a", { checkpoint: "base" });
    const rebuilt = await sh("a", "echo 2 >version; docker build --progress=plain -t app . 2>&1");
    await sh("a", stack);
    await sh("a", "docker compose exec -T web sh -c 'echo a >>/data/rows'");
    const served = await sh(
      "a",
      "docker compose exec -T clock wget -qO- web/mounted; busybox wget -qO- 127.0.0.1:8080/version",
    );
    const remount = "for path in /usr /run/earlier-stores/*; do mount -o remount,bind,rw $path && echo $path; done";
    const madeWritable = (await run(provider, "a", remount, "root")).stdout;

    const [before, pausedAt] = [await ticks(), performance.now()];
    await provider.pause("a");
    const awakeMs = performance.now() - pausedAt;
    await sleep(1000);
    await provider.checkpoint("a", "live");
    const resumedAt = performance.now();
    await provider.resume("a");
    const ticked = (await ticks()) - before;
    const mostTicks = (awakeMs + performance.now() - resumedAt) / 20 + 10;
    await sh("a", "docker compose exec -T web sh -c 'echo late >>/data/rows'");
    const forkMegabytes = Math.floor((await provider.measure("a")).diskBytes / 1e7) * 10;
    const asOwner = process.getuid() === 0 ? [] : ["--map-root-user", "--map-auto"];
    const search = ["sh", "-c", 'grep -rlF -D skip "$0" "$1" || :', secret, `${home}/local/layers`];
    const filesWithSecret = execFileSync("unshare", [...asOwner, ...search], { encoding: "utf8" });
    await provider.destroy("a");

    await boot("b", { checkpoint: "base" });
    const sibling = await inApp("b", "cat /version /data/rows");
    await provider.deleteCheckpoint("base");
    await provider.destroy("b");

    await boot("c", { checkpoint: "live" });
    return {
      // Debian's client uses the classic builder, and newer ones BuildKit.
      cachedSteps: rebuilt.match(/CACHED|Using cache/g)?.length,
      served,
      madeWritable,
      stoodStill: ticked < mostTicks,
      forkMegabytes,
      filesWithSecret,
      sibling,
      containers: await sh("c", "docker ps -aq; ls /var/lib/docker/overlay2/*/diff/scratch 2>/dev/null || :", "root"),
      restored: await inApp("c", "cat /version /data/rows; ls /large /bin/head 2>&1 || :"),
    };
  } finally {
    await clearOut(provider);
  }
}

export const engineViews = {
  cachedSteps: 1,
  served: "2\n2",
  madeWritable: "",
  stoodStill: true,
  forkMegabytes: 0,
  filesWithSecret: "",
  sibling: "1\nseed",
  containers: "",
  restored: "2\nseed\na\nls: /bin/head: No such file or directory\n/large",
};
