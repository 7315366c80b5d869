import { z } from "zod";

/** A header's name: a token of RFC 9110. `fault` is the message for any other text. */
export function headerName(fault: string): z.ZodString {
  return z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, fault);
}
