import { isJsonObject, type Json } from "../protocol/json.ts";
import { compileJsonPath, type Location } from "../system/json-path.ts";

type Selection = { whole: boolean; children: Map<string | number, Selection> };

/** Keeps what the paths find, each in its place. A list keeps its order and closes its gaps. */
export function compilePayloadFields(texts: string[]): (payload: Json) => Json {
  const paths = texts.map(compileJsonPath);
  return (payload) => {
    const selection = emptySelection();
    for (const path of paths) {
      for (const { location } of path(payload)) select(selection, location);
    }
    return keep(payload, selection);
  };
}

function emptySelection(): Selection {
  return { whole: false, children: new Map() };
}

function select(root: Selection, location: Location): void {
  let node = root;
  for (const step of location) {
    const child = node.children.get(step) ?? emptySelection();
    node.children.set(step, child);
    node = child;
  }
  node.whole = true;
}

function keep(value: Json, { whole, children }: Selection): Json {
  if (whole) return value;
  if (Array.isArray(value)) {
    return value.flatMap((item, index) => {
      const child = children.get(index);
      return child ? [keep(item, child)] : [];
    });
  }
  if (!isJsonObject(value)) return null;
  return Object.fromEntries(
    Object.entries(value).flatMap(([name, member]) => {
      const child = children.get(name);
      return child ? [[name, keep(member, child)]] : [];
    }),
  );
}
