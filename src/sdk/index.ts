export type { ChangedFile, DiffResult, PublishRequest, PullRequest, PullResult, SyncResult } from "../api/changes.ts";
export type { CommandOutcome, CommandResult } from "../api/command.ts";
export type { DaemonInfo } from "../api/daemon.ts";
export type { DashboardLink, DashboardRequest } from "../api/dashboard.ts";
export type { Check, Diagnosis } from "../api/doctor.ts";
export { BaseforkError, type ErrorCode } from "../api/errors.ts";
export type { CopyResult, EditResult, FileChange, FilePage, SearchResult, TextEdit, TextPage } from "../api/files.ts";
export type { PlanReport, ProfileProposal, StepLogs, StepReport } from "../api/plan.ts";
export type { PreviewRequest, PreviewResponse } from "../api/previews.ts";
export type { OperationInfo, ProgressEvent } from "../api/progress.ts";
export type { ProjectInfo, TemplateInfo } from "../api/project.ts";
export type {
  CreateRequest,
  PlanRequest,
  ProvisionRequest,
  RemoveRequest,
  Scope,
  SyncRequest,
  UpRequest,
  Waiting,
} from "../api/requests.ts";
export type { GrantRequest, RevokeRequest, SecretInfo, SecretSet, SecretsReport } from "../api/secrets.ts";
export type { SpareInfo } from "../api/spares.ts";
export type { DiskUsage, GcReport, GcRequest } from "../api/storage.ts";
export type { CheckpointInfo, Labels, PreviewInfo, TaskEvent, TaskInfo, TaskState } from "../api/task.ts";
export type { TerminalOutcome } from "../api/terminal.ts";
export type { LinkRequest, NewToken, PreviewLink, TokenInfo, TokenRequest } from "../api/tokens.ts";
export type { Figures, Measurements, Reading, Statement, UsageQuery } from "../api/usage.ts";
export type { Warning } from "../api/warning.ts";
export { Basefork, type ConnectOptions } from "./basefork.ts";
export type { Command, CommandOptions, StreamOptions } from "./commands.ts";
export { LocalDaemon } from "./daemon.ts";
export type { Files, NewFile } from "./files.ts";
export type { Forwarding, ForwardOptions } from "./forward.ts";
export type { AgentSetup } from "./init.ts";
export type { Operations } from "./operations.ts";
export type { Projects } from "./projects.ts";
export type { Secrets } from "./secrets.ts";
export type { Task, TaskHandle } from "./task.ts";
export type { Templates } from "./templates.ts";
export type { Terminal, TerminalOptions } from "./terminal.ts";
export type { Tokens } from "./tokens.ts";
export type { OperationOptions } from "./transport.ts";
