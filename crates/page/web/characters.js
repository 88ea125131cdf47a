// Which characters can disguise code, and which are written from right to left.

const RIGHT_TO_LEFT = String.raw`\p{sc=Hebrew}\p{sc=Arabic}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}`;
const JOINING = String.raw`[\p{sc=Arabic}\p{sc=Syriac}\p{sc=Devanagari}\p{sc=Bengali}\p{sc=Kannada}\p{sc=Malayalam}\p{sc=Sinhala}\p{sc=Telugu}]`;
const PICTURE = String.raw`\p{Extended_Pictographic}[\ufe0e\ufe0f\p{Emoji_Modifier}]?`;
/** Joined emoji, keycaps, the flags of Britain's nations, and the joiners that some scripts have inside words. */
const HARMLESS = [
  String.raw`\u{1f3f4}\u{e0067}\u{e0062}[\u{e0061}-\u{e007a}]{3}\u{e007f}`,
  String.raw`${PICTURE}(?:\u200d${PICTURE})*`,
  String.raw`[\d#*]\ufe0f\u20e3`,
  String.raw`(?<=${JOINING})[\u200c\u200d](?=${JOINING})`,
].join("|");

/** Its group is a character that would be invisible, or would reorder a line. */
export const UNSEEN = new RegExp(String.raw`${HARMLESS}|((?![\t\n])[\p{Cc}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])`, "gu");

/** @param {string} between */
function rightToLeft(between) {
  return String.raw`[${RIGHT_TO_LEFT}](?:[${between}\u200c\u200d]*[${RIGHT_TO_LEFT}\p{M}])*`;
}

/** In code a run ends at any punctuation, so that operands and arguments keep their order. */
export const RUN_IN_CODE = new RegExp(`(${rightToLeft(" ")})`, "u");
export const RUN_IN_TEXT = new RegExp(`(${rightToLeft(String.raw` \d,.:;!?()\u060c\u061b\u061f\-`)})`, "u");

/** What the mark of an edit may not divide. */
export const WORD = new RegExp(String.raw`${RUN_IN_TEXT.source}|${HARMLESS}|\w+|\s+|.\p{M}*`, "gsu");
