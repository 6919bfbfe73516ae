// One bundle holds several programs, and each runs only its own modules.
const programs: Record<string, () => Promise<unknown>> = {
  agent: () => import("./main.ts"),
  pty: () => import("./terminal/pty.ts").then(({ holdPty }) => holdPty()),
  bridge: () => import("./bridge.ts").then(({ bridge }) => bridge()),
};

void programs[process.argv[2] ?? "agent"]?.();
