import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Icon } from "../../ui/icon.tsx";

const MAX_ROWS = 32;
const MAX_FILE_BYTES = 256 * 1024 * 1024;

/** Adds a `reference` and a `sha256` field to its form for each piece of evidence. */
export function EvidenceRows(): VNode {
  const [rows, setRows] = useState<number[]>([]);
  const add = (): void => setRows([...rows, (rows.at(-1) ?? 0) + 1]);
  return (
    <fieldset>
      <legend>Evidence (optional)</legend>
      {rows.map((row) => (
        <EvidenceRow key={row} onRemove={() => setRows(rows.filter((each) => each !== row))} />
      ))}
      <div>
        <button type="button" class="button" disabled={rows.length >= MAX_ROWS} onClick={add}>
          Add evidence
        </button>
      </div>
    </fieldset>
  );
}

function EvidenceRow({ onRemove }: { onRemove(): void }): VNode {
  const reference = useRef<HTMLInputElement>(null);
  const digest = useRef<HTMLInputElement>(null);
  const [fault, setFault] = useState<string>();
  useLayoutEffect(() => reference.current?.focus(), []);
  const hash = async (file: File | undefined): Promise<void> => {
    if (!file) return;
    const hex = file.size <= MAX_FILE_BYTES ? await sha256Of(file).catch(() => undefined) : undefined;
    setFault(
      hex ? undefined : "The file is unreadable or over 256 MiB. Paste what sha256sum prints instead.",
    );
    if (!digest.current || !reference.current) return;
    digest.current.value = hex ?? "";
    reference.current.value ||= file.name;
  };
  return (
    <div class="evidence">
      <label class="field">
        Reference
        <input
          ref={reference}
          name="reference"
          placeholder="A URL, ticket or file name"
          maxLength={1024}
          required
        />
      </label>
      <label class="field">
        SHA-256 of its content
        <input
          ref={digest}
          name="sha256"
          class="mono"
          pattern="\s*[0-9a-fA-F]{64}\s*"
          title="64 hex digits"
          required
        />
      </label>
      {isSecureContext && (
        <label class="field hint">
          Or hash a file, which stays on this device
          <input type="file" onChange={(event) => hash(event.currentTarget.files?.[0])} />
        </label>
      )}
      {fault && (
        <p class="note bad" role="alert">
          {fault}
        </p>
      )}
      <button type="button" class="icon-button" aria-label="Remove this evidence" onClick={onRemove}>
        <Icon name="cross" />
      </button>
    </div>
  );
}

async function sha256Of(file: File): Promise<string> {
  const bytes = new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer()));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
