// A key is a UUID. Its first and last eight hex digits are 64 random bits, which stand for it in typed arrays.

export function firstWordOf(key: string): number {
  return wordAt(key, 0);
}

export function lastWordOf(key: string): number {
  return wordAt(key, key.length - 8);
}

function wordAt(key: string, start: number): number {
  let word = 0;
  for (let index = start; index < start + 8; index++) {
    const code = key.charCodeAt(index);
    word = (word << 4) | ((code & 15) + 9 * (code >> 6));
  }
  return word;
}
