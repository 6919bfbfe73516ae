import { tmpdir } from "node:os";
import { expect, test, vi } from "vitest";
import { explainFailure } from "./start-failure.ts";

// No test may turn AppArmor's restriction on for the host, so its setting is a stand-in.
vi.mock("../guest/npm-settings.ts", () => ({
  readable: (path) => (path === "/proc/sys/kernel/apparmor_restrict_unprivileged_userns" ? "1\n" : ""),
}));
vi.mock("./prerequisites.ts", async (original) => ({
  ...(await original()),
  checkPrerequisites: () => ({ checks: [] }),
}));

test("a refusal under AppArmor's restriction of user namespaces is named, with its fix, but never blamed for root", () => {
  const refusal = new Error("unshare: write failed /proc/self/uid_map: Operation not permitted");
  const explainedTo = (uid) => {
    using _ = vi.spyOn(process, "geteuid").mockReturnValue(uid);
    return explainFailure(refusal, tmpdir(), "runc");
  };
  expect(explainedTo(1000)).toMatchObject({
    code: "isolation_unavailable",
    message: expect.stringContaining("AppArmor blocks user namespaces"),
    hint: expect.stringContaining("kernel.apparmor_restrict_unprivileged_userns=0"),
  });
  expect(explainedTo(0).message).not.toContain("AppArmor");
});
