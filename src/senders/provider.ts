import type { Json } from "../protocol/json.ts";
import type { Handshake, HookReply, HookRequest, Mark, Refused } from "./hook.ts";
import type { SignatureSettings } from "./settings.ts";

export type Bytes = string | Buffer;

export type Verified = {
  kind: "verified";
  /** What the signature covers, in order. */
  signed: Bytes[];
  /** Set where the scheme had to parse the request in order to verify it. */
  payload?: Json;
};

export type Identity = {
  /**
   * - `id`: the id is as trustworthy as the body.
   * - `unsigned_id`: whoever replays the signed body can change the id.
   * - `bytes`: this kind of delivery has no id.
   */
  basis: "id" | "unsigned_id" | "bytes";
  id?: string | undefined;
  /** Shared by deliveries of different ids that report one occurrence. */
  occurrence?: Mark | undefined;
};

export type Provider = {
  /** By default, POST alone. */
  methods?: string[];
  /** Whether the sender posts forms as well as JSON. */
  sendsForms?: boolean;
  /** Headers that say what kind of event this is. */
  eventHeaders?: string[];
  answerUnsigned?(request: HookRequest): Handshake | undefined;
  verify(request: HookRequest): Verified | Refused;
  answerSigned?(payload: Json): Handshake | Refused | undefined;
  identify(request: HookRequest, payload: Json): Identity;
  /** Removes credentials that the sender puts in its payload. */
  redact?(payload: Json): Json;
  /** The sender's own form of acknowledgement, where it needs one. */
  acknowledge?(request: HookRequest): HookReply | undefined;
};

export type SetupFault = { ok: false; message: string };

/** `knowsReplays`: signed content is remembered, so its age is not the only defence against a replay. */
export type ProviderFactory = (
  secrets: string[],
  settings: SignatureSettings,
  knowsReplays: boolean,
) => Provider | SetupFault;
