import { agentVariables, layout } from "../protocol/layout.ts";
import { preparePipes } from "./commands/pipes.ts";
import { engineReady } from "./engine/engine.ts";
import { onImage } from "./environment.ts";
import { makeLayout } from "./image-layout.ts";
import { serve } from "./server.ts";

process.title = "basefork-agent";
process.umask(0o022);
if (onImage) makeLayout();
// Whoever needs the engine asks again, and gets the failure.
if (agentVariables.engine in process.env) engineReady().catch(() => {});
preparePipes();
const fd = process.env[agentVariables.listenFd];
serve(fd ? { fd: Number(fd) } : { path: layout.agentSocket });
