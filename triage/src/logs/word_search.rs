//! Looks for hundreds of words in a line at once.
//!
//! An automaton such as Aho-Corasick's waits on one table look-up for each byte, and takes longer to build than
//! most logs take to read. This probes every second place, independently, for four bytes of some word.

use foldhash::HashMap;
use itertools::Itertools;

/// A shorter word cannot be searched for.
pub const SHORTEST_WORD: usize = 3;
const HASH_BITS: u32 = 20;

type Gram = [u8; 4];

pub struct WordSearch {
    words: Vec<Vec<u8>>,
    /// A bit for the hash of each gram in `anchors`.
    hashes: Box<[u64; 1 << (HASH_BITS - 6)]>,
    /// Each word has one for when it starts at an even place, and one for an odd.
    anchors: HashMap<u32, Vec<Anchor>>,
}

struct Anchor {
    word: usize,
    /// Where the gram starts, from the start of the word.
    offset: isize,
}

impl WordSearch {
    pub fn new(words: Vec<Vec<u8>>) -> Self {
        let mut uses: HashMap<Gram, usize> = HashMap::default();
        for gram in words.iter().flat_map(|word| word.array_windows()) {
            *uses.entry(*gram).or_default() += 1;
        }
        // Logs are mostly paths and flags, so a gram that spans two words is rare.
        let commonness = |gram: &Gram| ((gram[1] == b' ') == (gram[2] == b' '), uses[gram]);
        let mut anchors: HashMap<u32, Vec<Anchor>> = HashMap::default();
        for ((place, word), parity) in words.iter().enumerate().cartesian_product(0..2) {
            let mut add = |offset, gram| {
                anchors.entry(u32::from_le_bytes(gram)).or_default().push(Anchor { word: place, offset })
            };
            let grams = (0..).zip(word.array_windows()).skip(parity).step_by(2);
            match (grams.min_by_key(|(_, gram)| commonness(gram)), &word[..SHORTEST_WORD]) {
                (Some((offset, gram)), _) => add(offset, *gram),
                // A word too short for a gram at this parity is anchored with every byte that could stand beside it.
                (None, start) => {
                    for any in 0..=255 {
                        if parity == 0 {
                            add(0, [start[0], start[1], start[2], any]);
                        } else {
                            add(-1, [any, start[0], start[1], start[2]]);
                        }
                    }
                }
            }
        }
        let mut hashes = Box::new([0; _]);
        for hash in anchors.keys().copied().map(hash) {
            hashes[hash / 64] |= 1 << (hash % 64);
        }
        Self { words, hashes, anchors }
    }

    /// The place in the list of each word that is in `line`, perhaps more than once.
    pub fn all_in(&self, line: &[u8]) -> Vec<usize> {
        let mut found = Vec::new();
        let mut at = 0;
        while let Some(gram) = line.get(at..at + 4).and_then(<[u8]>::first_chunk) {
            self.probe(line, at, *gram, &mut found);
            at += 2;
        }
        if let Some(&[a, b, c]) = line.get(at..) {
            self.probe(line, at, [a, b, c, 0], &mut found);
        }
        found
    }

    #[inline]
    fn probe(&self, line: &[u8], at: usize, gram: Gram, found: &mut Vec<usize>) {
        let gram = u32::from_le_bytes(gram);
        if self.hashes[hash(gram) / 64] & 1 << (hash(gram) % 64) != 0 {
            self.confirm(line, at, gram, found);
        }
    }

    #[cold]
    fn confirm(&self, line: &[u8], at: usize, gram: u32, found: &mut Vec<usize>) {
        for anchor in self.anchors.get(&gram).into_iter().flatten() {
            let start = at.checked_add_signed(-anchor.offset);
            if start.is_some_and(|start| line[start..].starts_with(&self.words[anchor.word])) {
                found.push(anchor.word);
            }
        }
    }
}

fn hash(gram: u32) -> usize {
    (gram.wrapping_mul(0x9e37_79b1) >> (32 - HASH_BITS)) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_plain_search_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = |lengths| (0..random.usize(lengths)).map(|_| b"ab \0"[random.usize(..4)]).collect_vec();
        let words = (0..60).map(|_| text(SHORTEST_WORD..9)).collect_vec();
        let search = WordSearch::new(words.clone());
        for line in (0..3000).map(|_| text(0..24)) {
            let expected = words.iter().positions(|word| memchr::memmem::find(&line, word).is_some()).collect_vec();
            assert_eq!(search.all_in(&line).into_iter().sorted().dedup().collect_vec(), expected, "{line:?}");
        }
    }
}
