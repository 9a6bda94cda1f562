import { DAY, HOUR, MINUTE, SECOND } from '../../core/filetime.ts';

/** The thresholds that decide verdicts, each with the Windows behavior behind it. Durations are in 100 ns ticks. */
export const LIMITS = {
  /** Archives round timestamps to at most two seconds, so a smaller difference is not a contradiction. */
  maxRoundingError: 4 * SECOND,
  /** The system clock advances at least 64 times a second. */
  maxClockTick: SECOND / 50,
  /** Two records of one event differ by a few 1/64 s clock ticks. */
  maxSameEventSkew: SECOND / 4,
  /** A program that is not blocked makes its next call within 1.5 s. */
  maxStepDelay: 4 * SECOND,
  /** An antivirus scan can block a file for 60 s, twice, before the writer sets its timestamps. */
  maxAntivirusDelay: 2 * MINUTE + SECOND / 2,
  /** No copy or download that keeps a file open is slower. */
  minWriteBytesPerSecond: 32 << 10,
  /** The tunnel cache keeps the creation time of a freed name for 15 s. */
  tunnelingWindow: 30 * SECOND,
  /** The longest pause between two files of one job. */
  maxJobPause: MINUTE,
  /** A job that creates a directory starts to populate it immediately. */
  maxFirstFileDelay: 15 * SECOND,
  /** An installer populates a directory, and runs its final bulk update, minutes after creating it. */
  maxInstallDuration: 30 * MINUTE,
  /** A person who sets timestamps in order to copy them to $FN by a rename does both within this time. */
  maxInteractiveDuration: HOUR + MINUTE,
  /** Time zones and mail dates shift a timestamp by less. Concealing a file among old ones requires more. */
  maxBenignOffset: DAY,
  /** A job with fewer files shows no pattern. */
  minPatternCount: 4,
  /** An attacker's toolkit has fewer files, and a large installation has more. */
  minLargeBatchCount: 64,
  /** A job that runs on this many days is recurring. */
  minRecurringDayCount: 5,
  /** A recurring job keeps populating a directory that it created for this long. */
  maxRecurringDirectoryAge: 7 * DAY,
  /** Time services correct smaller errors by slewing the clock instead of stepping it. */
  minClockStep: MINUTE,
  /** A clock that was wrong during Windows setup has caught up within this time. */
  maxClockError: 30 * DAY,
} as const;
