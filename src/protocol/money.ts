// Sums of money are kept in whole billionths of a dollar, so that adding them loses nothing.

export function toNanoUsd(usd: number): number {
  return Math.round(usd * 1e9);
}

export function toUsd(nanoUsd: number): number;
export function toUsd(nanoUsd: number | null): number | undefined;
export function toUsd(nanoUsd: number | null): number | undefined {
  return nanoUsd === null ? undefined : nanoUsd / 1e9;
}
