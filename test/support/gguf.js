const WIDTH = 64;
const TOKEN_TYPES = { normal: 1, unknown: 2, control: 3, whole: 4, byte: 6 };
const END = "<|im_end|>";

/**
 * A GGUF file of a one-block llama whose weights are written here, not trained. It says one token and stops.
 *
 * Each rule is `{ when, say }`. The last rule whose `when` occurs in the prompt gives the first text of its
 * `say` that the server's grammar allows. The first rule has no `when`, and always holds. Every `when` and
 * every text is one token, and all other text is read byte by byte.
 */
export function tinyModel(rules, chatTemplate) {
  const cues = rules.slice(1).map(({ when }) => when);
  const texts = [...new Set(rules.flatMap(({ say }) => say))];
  const bytes = Array.from({ length: 256 }, (_, byte) => byte.toString(16).toUpperCase().padStart(2, "0"));
  const vocabulary = [
    ["<unk>", "unknown"],
    ["<|im_start|>", "control"],
    [END, "control"],
    ["▁", "normal"],
    ...bytes.map((hex) => [`<0x${hex}>`, "byte"]),
    ...[...cues, ...texts].map((text) => [text, "whole"]),
  ];
  const tokens = vocabulary.map(([text]) => text);

  // A token lights one dimension: 0 if it is ordinary, that of its rule if it is a cue, and the last if it was said.
  const SAID = WIDTH - 1;
  const dimensionOf = (token) => (texts.includes(token) ? SAID : cues.indexOf(token) + 1);
  const embeddings = matrix(tokens.length, (row, column) => column === dimensionOf(tokens[row]));
  // With no queries or keys, attention averages the prompt. So a cue anywhere in it reaches the last token.
  const carryCues = (gain) => matrix(WIDTH, (row, column) => row === column && rules[row]?.when && gain);
  const output = matrix(tokens.length, (row, column) => {
    if (column === SAID) return tokens[row] === END && 100 ** (rules.length + 2);
    const rank = rules[column]?.say.indexOf(tokens[row]) ?? -1;
    return rank >= 0 && 100 ** (column + 1) / 2 ** rank;
  });
  const zeros = matrix(WIDTH, () => 0);
  const ones = { shape: [WIDTH], values: new Float32Array(WIDTH).fill(1) };

  return encode(
    {
      "general.architecture": string("llama"),
      "general.file_type": uint32(0),
      "llama.context_length": uint32(32_768),
      "llama.embedding_length": uint32(WIDTH),
      "llama.feed_forward_length": uint32(WIDTH),
      "llama.block_count": uint32(1),
      "llama.attention.head_count": uint32(1),
      "llama.attention.head_count_kv": uint32(1),
      "llama.attention.layer_norm_rms_epsilon": float32(1e-6),
      "tokenizer.ggml.model": string("llama"),
      "tokenizer.ggml.tokens": list(tokens.map(string)),
      "tokenizer.ggml.scores": list(tokens.map(() => float32(0))),
      "tokenizer.ggml.token_type": list(vocabulary.map(([, type]) => int32(TOKEN_TYPES[type]))),
      "tokenizer.ggml.add_space_prefix": { type: 7, bytes: Buffer.of(0) },
      "tokenizer.ggml.bos_token_id": uint32(1),
      "tokenizer.ggml.eos_token_id": uint32(tokens.indexOf(END)),
      "tokenizer.chat_template": string(chatTemplate),
    },
    {
      token_embd: embeddings,
      output_norm: ones,
      output,
      "blk.0.attn_norm": ones,
      "blk.0.attn_q": zeros,
      "blk.0.attn_k": zeros,
      "blk.0.attn_v": carryCues(1),
      "blk.0.attn_output": carryCues(256),
      "blk.0.ffn_norm": ones,
      "blk.0.ffn_gate": zeros,
      "blk.0.ffn_up": zeros,
      "blk.0.ffn_down": zeros,
    },
  );
}

function matrix(rows, valueAt) {
  const values = Float32Array.from({ length: rows * WIDTH }, (_, index) =>
    Number(valueAt(Math.floor(index / WIDTH), index % WIDTH) || 0),
  );
  return { shape: [WIDTH, rows], values };
}

const bytesOf = (array) => Buffer.from(array.buffer);
const count = (value) => bytesOf(BigUint64Array.of(BigInt(value)));
const uint32 = (value) => ({ type: 4, bytes: bytesOf(Uint32Array.of(value)) });
const int32 = (value) => ({ type: 5, bytes: bytesOf(Int32Array.of(value)) });
const float32 = (value) => ({ type: 6, bytes: bytesOf(Float32Array.of(value)) });
const string = (text) => ({
  type: 8,
  bytes: Buffer.concat([count(Buffer.byteLength(text)), Buffer.from(text)]),
});
const list = (items) => ({
  type: 9,
  bytes: Buffer.concat([
    uint32(items[0].type).bytes,
    count(items.length),
    ...items.map(({ bytes }) => bytes),
  ]),
});

/** GGUF version 3. The tensors are all 32-bit floats, in sizes that keep its 32-byte alignment. */
function encode(metadata, tensors) {
  const parts = [Buffer.from("GGUF"), uint32(3).bytes];
  parts.push(count(Object.keys(tensors).length), count(Object.keys(metadata).length));
  for (const [key, { type, bytes }] of Object.entries(metadata))
    parts.push(string(key).bytes, uint32(type).bytes, bytes);
  let offset = 0;
  for (const [name, { shape, values }] of Object.entries(tensors)) {
    parts.push(string(`${name}.weight`).bytes, uint32(shape.length).bytes, ...shape.map(count));
    parts.push(uint32(0).bytes, count(offset));
    offset += values.byteLength;
  }
  const header = Buffer.concat(parts);
  const padding = Buffer.alloc(-header.length & 31);
  return Buffer.concat([header, padding, ...Object.values(tensors).map(({ values }) => bytesOf(values))]);
}
