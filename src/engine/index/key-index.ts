/** Word offsets in a slot. The key is stored beside its ID, so a probe touches one memory location. */
const SlotWord = {
  /** The key's ID plus one, so 0 marks an empty slot. */
  Id: 4,
  Count: 5,
} as const;

/** A hash table that assigns IDs from 0 to keys of up to four 32-bit integers, with no allocation per key. */
export class KeyIndex {
  size = 0;
  #mask = 63;
  #slots = new Int32Array(SlotWord.Count * (this.#mask + 1));

  /** Returns the ID of the key, adding the key if it is new. */
  getOrAdd(a: number, b = 0, c = 0, d = 0): number {
    const offset = findSlot(this.#slots, this.#mask, a | 0, b | 0, c | 0, d | 0);
    return (this.#slots[offset + SlotWord.Id] || this.#add(offset, a | 0, b | 0, c | 0, d | 0)) - 1;
  }

  /** `getOrAdd` for a key made of an integer of up to 64 bits and one of 32 bits. */
  getOrAddWide(wideKey: number, narrowKey = 0): number {
    return this.getOrAdd(wideKey | 0, Math.floor(wideKey / 2 ** 32) | 0, narrowKey);
  }

  /** Returns the ID of the key, or -1 if it was never added. */
  find(a: number, b = 0, c = 0, d = 0): number {
    return this.#slots[findSlot(this.#slots, this.#mask, a | 0, b | 0, c | 0, d | 0) + SlotWord.Id] - 1;
  }

  clear(): void {
    this.size = 0;
    this.#slots.fill(0);
  }

  #add(offset: number, a: number, b: number, c: number, d: number): number {
    const slots = this.#slots;
    slots[offset] = a;
    slots[offset + 1] = b;
    slots[offset + 2] = c;
    slots[offset + 3] = d;
    slots[offset + SlotWord.Id] = ++this.size;
    if (3 * this.size > 2 * this.#mask) this.#grow();
    return this.size;
  }

  #grow(): void {
    const oldSlots = this.#slots;
    const mask = 2 * this.#mask + 1;
    // `fill` writes each page before it is read, which avoids a second page fault.
    const slots = new Int32Array(2 * oldSlots.length).fill(0);
    for (let oldOffset = 0; oldOffset < oldSlots.length; oldOffset += SlotWord.Count) {
      if (oldSlots[oldOffset + SlotWord.Id] === 0) continue;
      const newOffset = findSlot(
        slots,
        mask,
        oldSlots[oldOffset],
        oldSlots[oldOffset + 1],
        oldSlots[oldOffset + 2],
        oldSlots[oldOffset + 3],
      );
      for (let word = 0; word < SlotWord.Count; word++) slots[newOffset + word] = oldSlots[oldOffset + word];
    }
    this.#slots = slots;
    this.#mask = mask;
  }
}

/** Returns the offset of the slot that holds the key, or of the empty slot where it belongs. */
function findSlot(slots: Int32Array, mask: number, a: number, b: number, c: number, d: number): number {
  const partialHash = Math.imul(Math.imul(a, 0x9e3779b1) ^ b, 0x85ebca6b);
  const hash = Math.imul(Math.imul(partialHash ^ (partialHash >>> 15) ^ c, 0x9e3779b1) ^ d, 0xc2b2ae35);
  for (let slot = hash >>> Math.clz32(mask); ; slot = (slot + 1) & mask) {
    const offset = SlotWord.Count * slot;
    if (slots[offset + SlotWord.Id] === 0) return offset;
    if (slots[offset] === a && slots[offset + 1] === b && slots[offset + 2] === c && slots[offset + 3] === d)
      return offset;
  }
}
