import type { ComponentChildren, VNode } from "preact";
import type { Trouble } from "../api/request.ts";
import { plural } from "../format.ts";
import { Id } from "./id.tsx";
import { Text } from "./text.tsx";

export function TroubleNote({
  trouble,
  children,
}: {
  trouble: Trouble;
  children?: ComponentChildren;
}): VNode {
  return (
    <div class="note bad" role="alert">
      <strong>{trouble.title}</strong>
      <p>
        <Text>{trouble.detail}</Text>
      </p>
      {trouble.errors && (
        <ul class="entries">
          {trouble.errors.map(({ field, message }) => (
            <li>
              <p>
                {!message.startsWith(field) && <code>{field}</code>} <Text>{message}</Text>
              </p>
            </li>
          ))}
          {trouble.errors_omitted && <li>And {plural(trouble.errors_omitted, "more problem")}.</li>}
        </ul>
      )}
      {children}
      <p class="hint">{trouble.next_action}</p>
      {trouble.request_id && (
        // Each failed poll has a new one, which is not worth another announcement.
        <p class="hint" aria-live="off">
          request_id <Id value={trouble.request_id} label="request_id" />
        </p>
      )}
    </div>
  );
}
