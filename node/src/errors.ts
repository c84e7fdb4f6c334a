// What can go wrong. The compiled module names these classes.

/** The base of toolcue's errors. An argument of the wrong type throws `TypeError` instead. */
export class ToolcueError extends Error {
  override name = "ToolcueError";
}

/** The tools could not be read. */
export class CatalogError extends ToolcueError {
  override name = "CatalogError";
}

/** A log, a session or a list of messages could not be read. */
export class LogError extends ToolcueError {
  override name = "LogError";
}

/** A weight, limit, pin, profile or other setting cannot be used. */
export class SettingError extends ToolcueError {
  override name = "SettingError";
}

/** The store could not be read or written. */
export class StoreError extends ToolcueError {
  override name = "StoreError";
  /** The system's number for the error, where it gave one. */
  declare errno?: number;
}

/** The disk or the quota is full. Writing resumes once there is space. */
export class StoreFullError extends StoreError {
  override name = "StoreFullError";
}

/** Another writer held the store for longer than `lockTimeoutMs`. Nothing was written. */
export class StoreBusyError extends StoreError {
  override name = "StoreBusyError";
}

const CLASSES: Record<string, typeof ToolcueError> = {
  CatalogError,
  LogError,
  SettingError,
  StoreError,
  StoreFullError,
  StoreBusyError,
};

/** An error of the compiled module, as the class that it names. */
export function typed(error: unknown): unknown {
  if (!(error instanceof Error) || !error.message.startsWith('{"class":')) return error;
  const failure: { class: string; message: string; errno: number | null } = JSON.parse(error.message);
  // The library starts such a message with the setting's key as toolcue.toml and Python spell it.
  const message =
    failure.class === "SettingError"
      ? failure.message.replaceAll(/^[a-z_.]+(?=: )|\bsearch_tool=/g, renamedKey)
      : failure.message;
  const result = new (CLASSES[failure.class] ?? ToolcueError)(message);
  return failure.errno === null ? result : Object.assign(result, { errno: failure.errno });
}

function renamedKey(key: string): string {
  return key.endsWith(".toml") ? key : camelCase(key).replace("=", "");
}

export function camelCase(key: string): string {
  return key.replaceAll(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());
}

const MAX_NOTICES = 5;
/** Filters may differ with every call, so only this many warnings are remembered. */
const MAX_REMEMBERED = 1000;
const given = new Set<string>();

/** One process warning, of the type `ToolcueWarning`, for all the notices. */
export function warn(notices: readonly string[]): void {
  if (notices.length === 0) return;
  const more = notices.length > MAX_NOTICES ? [`and ${notices.length - MAX_NOTICES} more`] : [];
  process.emitWarning([...notices.slice(0, MAX_NOTICES), ...more].join("; "), "ToolcueWarning");
}

/** For what would otherwise be said at every route. */
export function warnOnce(notice: string): void {
  if (given.has(notice)) return;
  if (given.size === MAX_REMEMBERED) given.clear();
  given.add(notice);
  warn([notice]);
}
