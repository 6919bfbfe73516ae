import { expect, test } from "vitest";
import { isRunning, newPatience, notRunning, obstacleOf } from "./pod-status.ts";

test("a container that the cluster added is not taken for the sandbox", () => {
  const limited = (name, memory) => ({ name, resources: { limits: { memory } } });
  const pod = {
    metadata: { labels: { "basefork/role": "sandbox" } },
    spec: { containers: [limited("proxy", "64Mi"), limited("sandbox", "1Gi")] },
    status: {
      containerStatuses: [
        { name: "proxy", state: { running: {} } },
        { name: "sandbox", state: { terminated: { reason: "OOMKilled", exitCode: 137 } } },
      ],
    },
  };
  expect(isRunning(pod)).toBe(false);
  expect(notRunning(pod)).toMatchObject({ code: "resource_limit", message: expect.stringContaining("1Gi") });
});

test("a pull that may pass is left to the node's retries for a minute, and a refused one is told at once", () => {
  let time = 0;
  const givesUp = newPatience(() => time);
  const pulling = (image, reason, message) => ({
    status: { initContainerStatuses: [{ name: "fill", image, state: { waiting: { reason, message } } }] },
  });
  const codeOf = (...words) => obstacleOf(pulling(...words), givesUp)?.code;
  expect(codeOf("a", "ErrImagePull", "unexpected status: 503 Service Unavailable")).toBeUndefined();
  time = 30_000;
  expect(codeOf("a", "ImagePullBackOff", "Back-off pulling image")).toBeUndefined();
  time = 70_000;
  expect(codeOf("b", "ErrImagePull", "net/http: TLS handshake timeout")).toBeUndefined();
  expect(codeOf("a", "ErrImagePull", "pull QPS exceeded")).toBeUndefined();
  expect(codeOf("a", "ErrImagePull", "connection refused")).toBe("image_unavailable");
  expect(codeOf("c", "ErrImagePull", "c: not found")).toBe("image_unavailable");
  expect(codeOf("d", "ErrImagePull", "pull access denied")).toBe("image_unavailable");
});
