import { expect, test } from "vitest";
import { measureEach } from "./survey.ts";

const inventoryOf = (...ids) => ({ sandboxes: ids.map((id) => ({ id, running: true })), checkpoints: [] });

test("a sandbox that can't be measured is warned of, one that is gone is not, and the others count", async () => {
  const provider = {
    name: "far",
    list: async () => inventoryOf("stuck", "fine"),
    measure: async (id) => (id === "fine" ? { diskBytes: 7 } : Promise.reject(new Error("no answer"))),
  };
  expect(await measureEach(provider, inventoryOf("stuck", "gone", "fine"))).toEqual({
    holdings: [{ bytes: 7, holders: ["fine"] }],
    warnings: [{ code: "sandbox_unmeasured", message: expect.stringMatching(/far sandbox stuck .*no answer/) }],
  });
  const down = { ...provider, list: () => Promise.reject(new Error("down")) };
  await expect(measureEach(down, inventoryOf("stuck"))).rejects.toThrow("down");
});
