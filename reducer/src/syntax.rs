//! Names, quotes and brackets, which MIR's kept text and LLVM IR write alike.

pub(crate) fn is_name_char(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '.' | '-' | '$')
}

/// The characters of `text` outside double quotes, each with its offset and the number of brackets around it.
pub(crate) fn unquoted(text: &str) -> impl Iterator<Item = (usize, char, usize)> + '_ {
    let (mut quoted, mut depth) = (false, 0_usize);
    text.char_indices().filter_map(move |(offset, character)| {
        quoted ^= character == '"';
        if quoted || character == '"' {
            return None;
        }
        if matches!(character, ')' | ']' | '}') {
            depth = depth.saturating_sub(1);
        }
        let around = depth;
        depth += usize::from(matches!(character, '(' | '[' | '{'));
        Some((offset, character, around))
    })
}

/// The trimmed, non-empty pieces between those separators that are outside quotes and brackets.
pub(crate) fn split_outside_brackets(text: &str, separator: char) -> Vec<&str> {
    let cuts = unquoted(text).filter(|&(_, character, depth)| character == separator && depth == 0);
    let mut start = 0;
    let pieces = cuts
        .map(|(offset, ..)| offset)
        .chain([text.len()])
        .map(|end| {
            let piece = &text[start..end];
            start = end + separator.len_utf8();
            piece.trim()
        });
    pieces.filter(|piece| !piece.is_empty()).collect()
}
