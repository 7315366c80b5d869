import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Icon } from "../../ui/icon.tsx";
import { Text } from "../../ui/text.tsx";
import { type Evidence, isHash, readChecksum, withContent } from "./evidence.ts";

const MAX_ROWS = 32;
const MAX_FILE_BYTES = 256 * 1024 * 1024;
const UNREADABLE = "The file is unreadable or over 256 MiB. Paste what sha256sum prints instead.";
const SEVERAL = "That holds the hashes of several files. Add each as its own piece of evidence.";

type Change<Value> = (change: (latest: Value) => Value) => void;

export function EvidenceRows({ rows, onChange }: { rows: Evidence[]; onChange: Change<Evidence[]> }): VNode {
  const [added, setAdded] = useState<number>();
  const add = (): void => {
    const id = (rows.at(-1)?.id ?? 0) + 1;
    setAdded(id);
    onChange((latest) => [...latest, { id, reference: "", sha256: "" }]);
  };
  return (
    <fieldset>
      <legend>Evidence (optional)</legend>
      {rows.map((row) => (
        <EvidenceRow
          key={row.id}
          row={row}
          isNew={row.id === added}
          onChange={(change) =>
            onChange((all) => all.map((each) => (each.id === row.id ? change(each) : each)))
          }
          onRemove={() => onChange((all) => all.filter(({ id }) => id !== row.id))}
        />
      ))}
      <div>
        <button type="button" class="button" disabled={rows.length >= MAX_ROWS} onClick={add}>
          Add evidence
        </button>
      </div>
    </fieldset>
  );
}

interface RowProps {
  row: Evidence;
  isNew: boolean;
  onChange: Change<Evidence>;
  onRemove(): void;
}

function EvidenceRow({ row, isNew, onChange, onRemove }: RowProps): VNode {
  const reference = useRef<HTMLInputElement>(null);
  /** A large file may finish after the next choice, and its hash must then be dropped. */
  const hashing = useRef<File>(undefined);
  const [fault, setFault] = useState<string>();
  useLayoutEffect(() => {
    if (isNew) reference.current?.focus();
    return () => {
      hashing.current = undefined;
    };
  }, []);
  const pick = async (field: HTMLInputElement): Promise<void> => {
    const file = field.files?.[0];
    if (!file) return;
    field.value = "";
    hashing.current = file;
    setFault(undefined);
    onChange((latest) => withContent(latest, "", file.name));
    const sha256 = file.size <= MAX_FILE_BYTES ? await sha256Of(file).catch(() => undefined) : undefined;
    if (hashing.current !== file) return;
    if (sha256) onChange((latest) => ({ ...latest, sha256 }));
    else setFault(UNREADABLE);
  };
  const enter = (text: string): void => {
    hashing.current = undefined;
    const read = readChecksum(text);
    setFault(read === "several" ? SEVERAL : undefined);
    const { sha256, file } = typeof read === "object" ? read : { sha256: text, file: undefined };
    onChange((latest) => withContent(latest, sha256, file));
  };
  return (
    <div class="evidence">
      <label class="field">
        Reference
        <input
          ref={reference}
          value={row.reference}
          placeholder="A URL, ticket or file name"
          maxLength={1024}
          required
          onInput={({ currentTarget: { value } }) => onChange((latest) => ({ ...latest, reference: value }))}
        />
      </label>
      <label class="field">
        SHA-256 of its content
        <input
          value={row.sha256}
          class="mono"
          pattern="[0-9a-f]{64}"
          placeholder="64 hex digits, or a line of sha256sum"
          title="64 hex digits, or the line that sha256sum prints"
          required
          onInput={(event) => enter(event.currentTarget.value)}
        />
      </label>
      {row.file !== undefined && isHash(row.sha256) && (
        <p class="hint">
          This is the hash of <Text>{row.file}</Text>.
        </p>
      )}
      {isSecureContext && (
        <label class="field hint">
          Or hash a file, which stays on this device
          <input type="file" onChange={(event) => pick(event.currentTarget)} />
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
