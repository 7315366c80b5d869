import { z } from "zod";

const MAX_LABELS = 32;

export const labelsSchema = z
  .array(z.string().regex(/^[\w.:/-]{1,64}$/, "must be a label of up to 64 letters, digits and _ . : / -"))
  .max(MAX_LABELS);
