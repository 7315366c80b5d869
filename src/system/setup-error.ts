/** A fault that the operator can fix. Its message gives the cause and the fix, and is shown without a stack. */
export class SetupError extends Error {
  override readonly name = "SetupError";
}
