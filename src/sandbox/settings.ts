import { z } from "zod";
import { SANDBOX_TIERS } from "./tier-order.ts";

const path = z
  .string()
  .min(1)
  .refine((text) => !text.includes("\0"), "A path cannot hold a NUL character.");

/** A bare path is read-only and keeps its place. A relative source starts at the project. */
const mount = z.preprocess(
  (value) => (typeof value === "string" ? { source: value } : value),
  z.strictObject({
    source: path.refine(
      (text) => !text.includes(":"),
      'A source cannot hold a colon. Write { source = "data", target = "/data", writable = false }.',
    ),
    target: path.startsWith("/", 'A target must be an absolute path, such as "/data".').optional(),
    writable: z.boolean().default(false),
  }),
);

const POOL_KEYS = { memory_mb: "pool_memory_mb", cpus: "pool_cpus" } as const;

/** The `[sandbox]` table. */
export const sandboxSettingsSchema = z
  .strictObject({
    tier: z.enum(SANDBOX_TIERS).default("tier1"),
    image: z
      .string()
      .regex(/^\w[\w.:/@-]*$/, 'An image is a name such as "localhost/tools:1".')
      .optional(),
    engine: z.enum(["podman", "docker"]).optional(),
    mounts: z.array(mount).default([]),
    memory_mb: z.int().min(16).default(512),
    cpus: z.number().min(0.01).default(1),
    processes: z.int().min(1).max(1_000_000).default(128),
    tmp_mb: z.int().min(1).max(1_000_000).default(64),
    pool_workers: z.int().min(1).default(16),
    pool_memory_mb: z.int().min(16).max(1_000_000_000).default(8192),
    pool_cpus: z.number().min(0.01).max(100_000).default(8),
  })
  .superRefine((settings, context) => {
    const refuse = (key: string, message: string): void =>
      context.addIssue({ code: "custom", path: [key], message });
    for (const key of ["memory_mb", "cpus"] as const) {
      const poolKey = POOL_KEYS[key];
      if (settings[key] <= settings[poolKey]) continue;
      refuse(
        key,
        `A worker's ${key} (${settings[key]}) does not fit in ${poolKey} (${settings[poolKey]}). Lower the first or raise the second.`,
      );
    }
    if (settings.engine && !settings.image)
      refuse("engine", "An engine needs an image. Set image, or remove engine.");
    if (settings.image && settings.tier === "none") {
      refuse("image", 'With tier = "none" commands run on the host, not in an image. Remove one of the two.');
    }
  });

export type SandboxSettings = z.output<typeof sandboxSettingsSchema>;
