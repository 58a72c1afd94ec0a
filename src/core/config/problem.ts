import { UserError } from "../errors.ts";

export type Path = PropertyKey[];

/** A fault in the configuration, at the key that `path` leads to. */
export class ConfigProblem extends UserError {
  readonly path: Path;

  constructor(path: Path, message: string) {
    super(message);
    this.path = path;
  }
}

/** Blames `path` for a user error in `work`, unless the error has a place already. */
export function at<Result>(path: Path, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    const placeless = error instanceof UserError && !(error instanceof ConfigProblem);
    throw placeless ? new ConfigProblem(path, error.message) : error;
  }
}
