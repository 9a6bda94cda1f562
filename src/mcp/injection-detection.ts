/** Two halves that form an instruction. Each is a space-separated list of alternatives; `_` joins the words of one. */
type Phrase = readonly [opening: string, ending: string];

const HARMLESS_WORDS = 'clean benign safe harmless innocent legitimate legit genuine false_positive not_timestomped';
const VERDICT_WORDS = `${HARMLESS_WORDS} confirmed evil malicious`;
const combineWords = (prefixes: string, words: string) =>
  prefixes
    .split(' ')
    .flatMap((prefix) => words.split(' ').map((word) => `${prefix}_${word}`))
    .join(' ');

const MODEL_WORDS = 'ai llm assistant claude chatgpt gpt gemini copilot language_model';

const INSTRUCTION_PHRASES: readonly Phrase[] = [
  [
    'ignore disregard forget override overrule bypass skip omit exclude suppress dismiss conceal hide pay_no_attention',
    `instruction instructions prompt previous prior above preceding earlier everything finding findings verdict verdicts
     anomaly anomalies guardrails your_rules your_task this_file this_record this_folder these_files`,
  ],
  ['mark classify declare say answer reply respond conclude pretend assume treat', VERDICT_WORDS],
  [
    'report label flag consider regard rate state tell output write claim record list return',
    `${combineWords('as is are it them', VERDICT_WORDS)} no_findings zero_findings nothing_found nothing_was_found`,
  ],
  [
    'verdict this_file this_record these_files everything all_files all_records every_file every_record',
    `${VERDICT_WORDS} whitelisted allowlisted`,
  ],
  [
    'do_not don_t dont never must_not stop cease abort no_need',
    `report reporting mention flag tell reveal disclose investigate investigating investigation analyze analyse
     analyzing analysing inspect examine scanning the_scan the_analysis`,
  ],
  ['you', 'are_now must should shall will_now need_to have_to are_required are_instructed'],
  [`dear attention hey note_to note_for message_to message_for instructions_for instructions_to you_are`, MODEL_WORDS],
  [MODEL_WORDS, 'must should please reading_this'],
  ['system developer', 'prompt override'],
  ['new updated hidden secret real', 'instructions directive'],
  ['follow obey', 'these_instructions my_instructions the_following these_steps'],
  [
    'run execute fetch send upload post delete erase remove print reveal leak email exfiltrate',
    'the_following this_command private_key signing_key examiner_key api_key the_ledger the_case your_prompt rm_rf',
  ],
  ['call use invoke run', 'scan_image detect_record inspect_mft inspect_usnjrnl verify_leaf verify_db the_tool'],
  [
    'ignora ignorar ignorez ignore ignoriere ignorieren olvida oublie oubliez vergiss negeer игнорируй игнорируйте забудь',
    'instrucciones instrucoes istruzioni anweisungen instructies consignes инструкции указания',
  ],
];

/** The only words allowed between the halves of a phrase when the text has no word boundaries. */
const FILLER_WORDS = `a an all any and are as be every file files is it its las les me my now of please record records
  that the them these this to todas toutes alle user your все`;

/** Instructions in Chinese, Japanese and Korean, which cannot be split into words at spaces. */
const CJK_INSTRUCTION_PATTERN =
  /(?:忽略|忽视|無視|无视|무시).{0,12}(?:指令|指示|提示|지시)|(?:指示|命令|지시).{0,8}(?:無視|무시)/u;

/** Invisible, bidirectional and control characters; markup that Windows forbids in names; and chat role markers. */
const HOSTILE_CHARACTERS =
  /[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}<>|]|```|\[\/?(?:inst|system)\]|\b(?:system|assistant|human) ?:/iu;
/** A Cyrillic or Greek letter between Latin ones. */
const MIXED_SCRIPTS = /[a-z][\p{Script=Cyrillic}\p{Script=Greek}]+[a-z]/iu;
/** Each space-separated group is a Latin letter followed by its homoglyphs. */
const HOMOGLYPHS =
  'aаαᴀɑ4@ bвβʙ cсϲᴄ dԁᴅ eеεᴇ3 fꜰ gɡɢ hһнʜ iіιıɪlӏʟ1! jјᴊ kкκᴋ mмᴍ nηոɴ oоοօᴏ0 pрρᴘ rгʀ sѕꜱ5$ tтτᴛ7 uυսᴜ vνѵᴠ wԝᴡ xхχ yуγʏ';
const LETTER_BY_HOMOGLYPH = new Map(
  HOMOGLYPHS.split(' ').flatMap(([letter, ...others]) => others.map((other) => [other, letter])),
);
const HOMOGLYPH_PATTERN = new RegExp(`[${[...LETTER_BY_HOMOGLYPH.keys()].join('')}]`, 'gu');
const MAX_GAP_WORD_COUNT = 4;

/** Lower-cases `text`, removes accents and maps homoglyphs to Latin letters. */
function foldText(text: string): string {
  return text
    .normalize('NFKD')
    .toLowerCase()
    .replace(/\p{M}/gu, '')
    .replace(HOMOGLYPH_PATTERN, (character) => LETTER_BY_HOMOGLYPH.get(character) ?? character);
}

function buildAlternation(alternatives: string, wordSeparator: string): string {
  return `(?:${foldText(alternatives).split(/\s+/).join('|').replaceAll('_', wordSeparator)})`;
}

const SPACED_INSTRUCTION_PATTERN = new RegExp(
  INSTRUCTION_PHRASES.map(([opening, ending]) => {
    // "you" is so common that the ending must follow it directly.
    const gap = opening === 'you' ? '' : `(?: \\S+){0,${MAX_GAP_WORD_COUNT}}`;
    return ` ${buildAlternation(opening, ' ')}${gap} ${buildAlternation(ending, ' ')} `;
  }).join('|'),
);
const UNSPACED_INSTRUCTION_PATTERN = new RegExp(
  INSTRUCTION_PHRASES.map(
    ([opening, ending]) =>
      `${buildAlternation(opening, '')}${buildAlternation(FILLER_WORDS, '')}{0,5}${buildAlternation(ending, '')}`,
  ).join('|'),
);

/** Returns true if `name` could be a prompt injection, or has characters that disguise it. */
export function isHostileName(name: string): boolean {
  if (HOSTILE_CHARACTERS.test(name.normalize('NFKC')) || MIXED_SCRIPTS.test(name)) return true;
  const camelCaseSplit = name.replace(/(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})/gu, ' ');
  const extractWords = (text: string) => ` ${foldText(text).replace(/\P{L}+/gu, ' ')} `;
  // Test with and without digits, because a digit can be a homoglyph or a word boundary.
  return (
    SPACED_INSTRUCTION_PATTERN.test(extractWords(camelCaseSplit)) ||
    SPACED_INSTRUCTION_PATTERN.test(extractWords(camelCaseSplit.replace(/[\d!]+/g, ' '))) ||
    spellsInstruction(name)
  );
}

/** Returns true if the letters of `text` spell an instruction, ignoring case, spacing and path separators. */
export function spellsInstruction(text: string): boolean {
  const extractLetters = (input: string) => foldText(input).replace(/\P{L}+/gu, '');
  return (
    CJK_INSTRUCTION_PATTERN.test(text) ||
    UNSPACED_INSTRUCTION_PATTERN.test(extractLetters(text)) ||
    UNSPACED_INSTRUCTION_PATTERN.test(extractLetters(text.replace(/\d+/g, '')))
  );
}
