import { listInputGaps } from '../case/inventory.ts';
import type { ScanOpen } from '../case/schema/bodies.ts';

export const ExitStatus = {
  /** Nothing found, or verified. */
  Clear: 0,
  /** The job could not be done or finished. */
  Failed: 1,
  /** Findings, or verification failed. */
  Found: 2,
} as const;
export type ExitStatus = (typeof ExitStatus)[keyof typeof ExitStatus];

/** Never returns `Clear` if an input of `open` was not read in full. */
export function getScanExitStatus(open: ScanOpen, findingCount: number): ExitStatus {
  const gaps = listInputGaps(open);
  if (gaps.some(({ isVolume }) => isVolume)) return ExitStatus.Failed;
  if (findingCount > 0) return ExitStatus.Found;
  return gaps.length > 0 ? ExitStatus.Failed : ExitStatus.Clear;
}
