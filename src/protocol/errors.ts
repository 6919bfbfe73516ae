/** Every error code, with its HTTP status and the CLI's exit code: 2 for what the caller must correct, otherwise 1. */
const codes = {
  invalid_argument: [400, 2],
  invalid_settings: [400, 2],
  invalid_profile: [422, 2],
  invalid_compose: [422, 2],
  invalid_dotenv: [422, 2],
  not_a_repository: [422, 2],
  several_apps: [422, 2],
  unsupported: [422, 2],
  path_escapes: [400, 2],
  command_refused: [422, 2],
  too_large: [413, 2],
  secret_not_allowed: [403, 2],
  secret_unreadable: [500, 1],
  unauthorized: [401, 1],
  forbidden: [403, 1],
  not_found: [404, 1],
  unknown_project: [404, 1],
  unknown_task: [404, 1],
  unknown_template: [404, 1],
  unknown_service: [404, 1],
  unknown_checkpoint: [404, 1],
  unknown_ref: [404, 1],
  secret_in_file: [409, 1],
  in_use: [409, 1],
  build_failed: [422, 1],
  already_exists: [409, 1],
  busy: [409, 1],
  lanes_full: [409, 1],
  quota_exceeded: [429, 1],
  host_full: [503, 1],
  lease_lost: [409, 1],
  not_running: [409, 1],
  conflict: [409, 1],
  unpulled_changes: [409, 1],
  source_mismatch: [409, 1],
  source_changed: [409, 1],
  source_unreadable: [422, 1],
  base_interrupted: [409, 1],
  interrupted: [409, 1],
  cancelled: [409, 130],
  step_failed: [422, 1],
  step_timeout: [422, 1],
  service_exited: [422, 1],
  service_not_listening: [422, 1],
  service_unhealthy: [422, 1],
  image_unavailable: [422, 1],
  toolchain_unavailable: [422, 1],
  isolation_unavailable: [503, 1],
  provider_fixed: [409, 2],
  provider_unavailable: [503, 1],
  provider_refused: [502, 1],
  sandbox_failed: [502, 1],
  sandbox_unreachable: [502, 1],
  resource_limit: [422, 1],
  disk_full: [507, 1],
  port_in_use: [503, 1],
  newer_home: [503, 1],
  daemon_unreachable: [503, 1],
  internal: [500, 1],
} as const satisfies Record<string, readonly [httpStatus: number, exitCode: number]>;

export type ErrorCode = keyof typeof codes;

export const errorCodes = Object.keys(codes) as ErrorCode[];

/** An error as it travels in JSON. */
export interface ErrorBody {
  code: ErrorCode;
  message: string;
  hint: string;
  /** The state that the task was in, when the error left a task in `error`. */
  failedState?: string;
}

/**
 * The one error that Basefork throws. Branch on `code`; show `message` (the cause) and `hint` (the next step).
 *
 * @example
 * try {
 *   await basefork.get("no-such-task");
 * } catch (error) {
 *   if (!(error instanceof BaseforkError)) throw error;
 *   console.log(error.code, error.hint);
 * }
 */
export class BaseforkError extends Error {
  override readonly name = "BaseforkError";
  /** The kind of failure. Codes are stable; messages are not. */
  readonly code: ErrorCode;
  /** What to do next. */
  readonly hint: string;
  /** The state that the task was in, when the error left a task in `error`. */
  readonly failedState: string | undefined;

  /** `details.hint` says what to do next. */
  constructor(code: ErrorCode, message: string, details: { hint: string; cause?: unknown; failedState?: string }) {
    super(message, "cause" in details ? { cause: details.cause } : undefined);
    this.code = code;
    this.hint = details.hint;
    this.failedState = details.failedState;
  }

  /** The status with which the HTTP API reports it. */
  get httpStatus() {
    return codes[this.code][0];
  }

  /** The code with which the CLI exits. */
  get exitCode(): number {
    return codes[this.code][1];
  }

  /** The error as the HTTP API and `--json` give it. */
  toJSON(): ErrorBody {
    return { code: this.code, message: this.message, hint: this.hint, failedState: this.failedState };
  }

  /** Rebuilds an error that another process sent. A code that this version lacks becomes `internal`. */
  static fromJSON(body: ErrorBody): BaseforkError {
    const { code, message, hint, failedState } = body;
    return new BaseforkError(Object.hasOwn(codes, code) ? code : "internal", String(message), {
      hint: String(hint),
      failedState,
    });
  }

  /** Classes anything that was thrown. */
  static from(cause: unknown): BaseforkError {
    if (cause instanceof BaseforkError) return cause;
    if (cause instanceof Error && cause.name === "AbortError") {
      return new BaseforkError("cancelled", "Cancelled.", { hint: "Run the command again to continue.", cause });
    }
    const message = cause instanceof Error ? cause.message : String(cause);
    if (hasErrno(cause, "ENOSPC", "EDQUOT")) {
      return new BaseforkError("disk_full", `The disk is full: ${message}`, {
        hint: "Free some space on the disk that holds BASEFORK_HOME, then run the command again.",
        cause,
      });
    }
    return new BaseforkError("internal", message, {
      hint: "This is a fault in Basefork. daemon.log in BASEFORK_HOME has the details.",
      cause,
    });
  }
}

export function hasCode<Code extends ErrorCode>(
  error: unknown,
  ...wanted: Code[]
): error is BaseforkError & { code: Code } {
  return error instanceof BaseforkError && wanted.some((code) => code === error.code);
}

/** Whether `error` is a system error with one of these names, such as `ENOENT`. */
export function hasErrno(error: unknown, ...names: string[]): boolean {
  return error instanceof Error && "code" in error && names.includes(String(error.code));
}
