import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { Icon } from "./icon.tsx";
import { Text } from "./text.tsx";

/** An identifier. One click selects it; browsers offer a clipboard only over HTTPS and on loopback. */
export function Id({ value, label }: { value: string; label: string }): VNode {
  const [isCopied, setCopied] = useState(false);
  const copy = async (): Promise<void> => {
    await navigator.clipboard.writeText(value);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  };
  return (
    <span class="id">
      <code>
        <Text>{value}</Text>
      </code>
      {isSecureContext && (
        <button type="button" class="icon-button" aria-label={`Copy ${label}`} onClick={copy}>
          <Icon name={isCopied ? "check" : "copy"} />
        </button>
      )}
    </span>
  );
}
