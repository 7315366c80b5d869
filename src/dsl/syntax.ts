import type { ExactNumber } from "../protocol/json.ts";

export interface Place {
  line: number;
  column: number;
}

export type Scalar = null | boolean | string | number | ExactNumber;

export type ArithmeticOperator = "+" | "-" | "*" | "/" | "%";
export type OrderOperator = "<" | ">" | "<=" | ">=";
export type BinaryOperator = ArithmeticOperator | OrderOperator | "||" | "&&" | "==" | "!=" | "in";

export type Expression = Place &
  (
    | { kind: "literal"; value: Scalar }
    /** `30s`, `60.seconds` or `256MB`. */
    | { kind: "quantity"; amount: string; unit: string }
    /** `vault://a/b`, or `$NAME` as `env://NAME`. */
    | { kind: "secret"; reference: string }
    /** A path such as `A::B` is one name. */
    | { kind: "name"; name: string }
    | { kind: "array"; items: Expression[] }
    | { kind: "record"; fields: Field[] }
    | { kind: "member"; target: Expression; name: string }
    | { kind: "index"; target: Expression; index: Expression }
    | { kind: "call"; name: string; args: Argument[] }
    | { kind: "method"; target: Expression; name: string; args: Argument[] }
    | { kind: "not" | "negate"; operand: Expression }
    | { kind: "binary"; operator: BinaryOperator; left: Expression; right: Expression }
    | { kind: "lambda"; parameter: string; body: Statement[] }
    | { kind: "if"; branches: Branch[]; otherwise: Statement[] }
    | { kind: "match"; subject: Expression; arms: Arm[] }
  );

export type ExpressionOf<Kind extends Expression["kind"]> = Expression & { kind: Kind };

export interface Field {
  name: string;
  value: Expression;
}

export interface Argument {
  name?: string;
  value: Expression;
}

export interface Branch {
  /** Present in `if let`. */
  pattern?: Pattern;
  condition: Expression;
  body: Statement[];
}

export interface Arm {
  patterns: Pattern[];
  guard?: Expression;
  body: Statement[];
}

export type Pattern = Place &
  (
    | { kind: "literal"; value: Scalar }
    /** `_` is a binding like any other. */
    | { kind: "binding"; name: string }
    /** `Some(x)`, or any other name with a capital. */
    | { kind: "variant"; name: string; inner?: Pattern }
  );

export type Statement = Place &
  (
    | { kind: "let"; name: string; value: Expression }
    | { kind: "assign"; target: AssignTarget; operator?: ArithmeticOperator; value: Expression }
    /** One that ends a block with no semicolon is the block's value. */
    | { kind: "expression"; value: Expression; isResult: boolean }
    | { kind: "return"; value?: Expression }
    | { kind: "break" | "continue" }
    | { kind: "for"; name: string; items: Expression; body: Statement[] }
    | { kind: "while"; condition: Expression; body: Statement[] }
    | { kind: "try"; body: Statement[]; handlers: Handler[] }
  );

export type StatementOf<Kind extends Statement["kind"]> = Statement & { kind: Kind };
type AssignTarget = ExpressionOf<"name" | "member" | "index">;

export interface Handler extends Place {
  errorType?: string;
  name?: string;
  body: Statement[];
}

export interface FunctionDeclaration extends Place {
  name: string;
  parameters: string[];
  body: Statement[];
}

export interface PolicyRule extends Place {
  effect: "allow" | "deny" | "require" | "audit";
  subject: Expression;
  condition?: Expression;
  /** Words outside the grammar that qualify the rule, such as `for exports`. */
  tail?: string;
}

/** A restriction that an author wrote down and that has no meaning here. */
export interface Unenforced {
  line: number;
  message: string;
}

export interface PolicyBlock extends Place {
  name: string;
  rules: PolicyRule[];
  /** Entries that are no rule, such as `default: "deny"` or a nested block. */
  others: Setting[];
}

/** `key = value`, `key: value`, `key value`, or a nested `key [label] { ... }`. */
export type Setting = Place & { key: string } & (
    | { value: Expression; entries?: undefined }
    | { entries: Setting[]; value?: undefined }
  );
