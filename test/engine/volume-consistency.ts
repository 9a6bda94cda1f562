import { FINDING, OUTCOMES } from '../../src/engine/judged-volume.ts';

/** Lists records whose column outcome differs from the verdict on their history, or that are in the wrong episode. */
export function findInconsistencies(judged) {
  const errors = [];
  const fileCounts = new Map();
  for (const [record, outcome] of judged.outcomes.entries()) {
    if (outcome === 0) continue;
    const { verdict, reason, acts, group } = judged.judgeRecord(record).judgement;
    const expected = verdict === 'clean' ? reason : OUTCOMES[FINDING];
    if (expected !== OUTCOMES[outcome])
      errors.push(`${record}: ${OUTCOMES[outcome]} from the columns, expected ${expected}`);
    const episode = judged.getEpisode(record);
    if (episode) fileCounts.set(episode, (fileCounts.get(episode) ?? 0) + 1);
    else if (acts.some(({ field }) => field === 'created'))
      errors.push(`${record}: $SI created was set, but the record is in no episode`);
    if (verdict !== 'clean' && verdict !== 'unreadable' && episode?.group !== group)
      errors.push(`${record}: in ${group}, but listed in ${episode?.group}`);
  }
  // Equal counts prove that no file is in two episodes.
  for (const episode of judged.episodes) {
    const overwrittenCount = judged.overwrittenFiles.filter(
      ({ judgement }) => judgement.group === episode.group,
    ).length;
    const files = (fileCounts.get(episode) ?? 0) + overwrittenCount;
    if (files !== episode.files) errors.push(`${episode.group}: lists ${episode.files} files, but has ${files}`);
  }
  if (new Set(judged.episodes.map(({ group }) => group)).size < judged.episodes.length)
    errors.push('two episodes have the same group ID');
  return errors.slice(0, 10);
}
