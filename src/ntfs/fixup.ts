const MultiSectorHeader = {
  UpdateSequenceArrayOffset: 0x04,
  UpdateSequenceArraySize: 0x06,
} as const;

/** The update sequence stride is 512 bytes regardless of the sector size. */
const SEQUENCE_NUMBER_STRIDE = 512;

/**
 * Restores the last two bytes of each stride from the update sequence array, in place. Returns false for a torn or
 * damaged write. Also accepts a structure to which an export tool has already applied the fixups.
 */
export function applyFixups(view: DataView, start: number, size: number): boolean {
  const arrayOffset = view.getUint16(start + MultiSectorHeader.UpdateSequenceArrayOffset, true);
  const strideCount = view.getUint16(start + MultiSectorHeader.UpdateSequenceArraySize, true) - 1;
  if (strideCount * SEQUENCE_NUMBER_STRIDE !== size) return false;
  if (arrayOffset + 2 * strideCount + 2 > SEQUENCE_NUMBER_STRIDE - 2) return false;
  const arrayStart = start + arrayOffset;
  const updateSequenceNumber = view.getUint16(arrayStart, true);
  let isIntact = true;
  let isAlreadyFixedUp = true;
  for (let stride = 1; stride <= strideCount; stride++) {
    const tailOffset = start + stride * SEQUENCE_NUMBER_STRIDE - 2;
    const tail = view.getUint16(tailOffset, true);
    const original = view.getUint16(arrayStart + 2 * stride, true);
    isIntact &&= tail === updateSequenceNumber;
    isAlreadyFixedUp &&= tail === original;
    view.setUint16(tailOffset, original, true);
  }
  return isIntact || isAlreadyFixedUp;
}
