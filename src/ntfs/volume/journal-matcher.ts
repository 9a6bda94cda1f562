import { UnstompError } from '../../core/errors.ts';
import type { ByteSource } from '../../evidence/byte-source.ts';
import { JOURNAL_NAMES } from '../../evidence/collections/collection.ts';
import type { CollectedJournal, CollectedVolumeSource, VolumeReadError } from '../../evidence/evidence.ts';
import { assignShortNames } from '../../evidence/evidence.ts';
import { getBaseName } from '../../evidence/members.ts';
import type { CheckedJournal, JournalConsistency } from './journal-consistency.ts';
import type { MetadataReader } from './metadata-reader.ts';

type JournalRole = CollectedJournal['role'];
/** Throws an `UnstompError` if `source` cannot be used with the current $MFT. */
type ReadJournal<T> = (reader: MetadataReader, source: ByteSource) => Promise<CheckedJournal<T>>;

/** Limits the work per volume in a directory that contains the journals of many volumes. */
const MAX_CANDIDATE_COUNT = 64;
/** Cloned machines share their early history, so a journal from another directory needs more than a majority. */
const MIN_MATCHES_PER_MISMATCH = 100;
/** Error codes for a file that contains no journal data. */
const PLACEHOLDER_ERROR_CODES = ['missing', 'not-journal', 'not-log'];
const FLAG_BY_ROLE = { usn: '--usn', logfile: '--logfile' };

/** Matches each collected $MFT with the journals whose USNs and LSNs agree with it, and tracks the unmatched ones. */
export class JournalMatcher {
  readonly #seen = new Set<CollectedJournal>();
  readonly #accountedFor = new Set<CollectedJournal>();
  readonly #failures = new Map<CollectedJournal, UnstompError>();

  /**
   * Returns the best matching journal of `role`, or undefined if there is none. If no candidate matches and a journal
   * collected with the $MFT is unusable, throws that journal's error.
   */
  async selectJournal<T>(
    role: JournalRole,
    { own, all }: NonNullable<CollectedVolumeSource['journals']>,
    reader: MetadataReader,
    read: ReadJournal<T>,
  ) {
    const [colocated, others] = [own, all.filter((journal) => !own.includes(journal))].map((list) =>
      list.filter((journal) => journal.role === role),
    );
    for (const journal of [...colocated, ...others]) this.#seen.add(journal);
    const matching: CollectedJournal[] = [];
    const failed: { journal: CollectedJournal; fork: MetadataReader; error: UnstompError }[] = [];
    let best: { journal: CollectedJournal; fork: MetadataReader; checked: CheckedJournal<T> } | undefined;
    const tryCandidates = async (journals: readonly CollectedJournal[]) => {
      // A journal from another directory never replaces one that was collected with the $MFT and matches it.
      const hasColocatedMatch = best !== undefined && best.checked.consistency.matchCount > 0;
      for (const journal of journals.slice(0, MAX_CANDIDATE_COUNT)) {
        const fork = reader.fork();
        try {
          const checked = await read(fork, journal.source);
          if (!colocated.includes(journal) && !isStrongMatch(checked.consistency)) continue;
          matching.push(journal);
          if (!best || (!hasColocatedMatch && isBetterMatch(checked.consistency, best.checked.consistency)))
            best = { journal, fork, checked };
        } catch (error) {
          if (!(error instanceof UnstompError)) throw error;
          failed.push({ journal, fork, error });
        }
      }
    };
    const unassigned = others.filter(({ isUnassigned }) => isUnassigned);
    const alreadyMatched = unassigned.filter((journal) => this.#accountedFor.has(journal));
    await tryCandidates(colocated);
    const isMisplaced = failed.some(({ error }) => error.code === 'foreign');
    await tryCandidates(unassigned.filter((journal) => !this.#accountedFor.has(journal)));
    if (!best)
      await tryCandidates([
        ...alreadyMatched,
        ...(isMisplaced ? others.filter(({ isUnassigned }) => !isUnassigned) : []),
      ]);

    for (const { journal, error } of failed) {
      const isPlaceholder =
        journal.isBesideMft && PLACEHOLDER_ERROR_CODES.includes(error.code) && (best || error.code === 'missing');
      if (isPlaceholder) this.#accountedFor.add(journal);
      if (error.code !== 'foreign') this.#failures.set(journal, error);
    }
    for (const journal of matching) {
      this.#accountedFor.add(journal);
      const text = `${getBaseName(journal.name)} was not used: it is a duplicate of ${JOURNAL_NAMES[role]}`;
      if (journal !== best?.journal) reader.diagnostics.push({ kind: 'skipped', source: 'evidence', text });
    }
    if (best) reader.merge(best.fork);
    const ownFailures = best ? [] : failed.filter(({ journal }) => colocated.includes(journal));
    const failure = ownFailures.find(({ error }) => error.code !== 'missing') ?? ownFailures[0];
    if (!failure) return best?.checked;
    this.#accountedFor.add(failure.journal);
    reader.merge(failure.fork);
    throw failure.error;
  }

  /** Call for an unreadable volume, so that its journals are not also reported as unmatched. */
  discardJournals({ journals }: CollectedVolumeSource): void {
    for (const journal of journals?.own ?? []) this.#accountedFor.add(journal);
  }

  /** Returns an error for each journal that matched no $MFT. */
  getUnmatchedJournals(): VolumeReadError[] {
    const unmatched = [...this.#seen].filter((journal) => !this.#accountedFor.has(journal));
    return assignShortNames(
      unmatched.map((journal) => {
        const { name, role } = journal;
        const unmatchedMessage = `this ${JOURNAL_NAMES[role]} was not used, as it matches no $MFT in this evidence; scan its $MFT alone, and add it with ${FLAG_BY_ROLE[role]}`;
        const failure = this.#failures.get(journal);
        return { name, code: failure?.code ?? 'unpaired', cause: failure?.message ?? unmatchedMessage };
      }),
    );
  }
}

function isStrongMatch({ matchCount, mismatchCount }: JournalConsistency): boolean {
  return matchCount > 0 && matchCount >= MIN_MATCHES_PER_MISMATCH * mismatchCount;
}

function isBetterMatch(candidate: JournalConsistency, best: JournalConsistency): boolean {
  return candidate.matchCount - candidate.mismatchCount > best.matchCount - best.mismatchCount;
}
