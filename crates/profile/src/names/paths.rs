//! Short names for paths that still tell them apart.

/// For each path, the fewest last components that no different path ends in.
pub fn distinguishing_ends<'a>(paths: &[&'a str]) -> Vec<&'a str> {
    // Read backwards, a path shares its longest end with one of its neighbours.
    let mut sorted: Vec<(Vec<_>, usize)> =
        paths.iter().map(|path| path.rsplit('/').collect()).zip(0..).collect();
    sorted.sort_unstable();
    let distinct: Vec<_> = sorted.chunk_by(|a, b| a.0 == b.0).collect();
    let mut ends = paths.to_vec();
    for (at, equal) in distinct.iter().enumerate() {
        let (parts, path) = (&equal[0].0, paths[equal[0].1]);
        let neighbours = distinct[..at].last().into_iter().chain(distinct.get(at + 1));
        let shared =
            neighbours.map(|other| parts.iter().zip(&other[0].0).take_while(|(a, b)| a == b).count());
        let with_slashes: usize =
            parts.iter().take(shared.max().unwrap_or(0) + 1).map(|part| part.len() + 1).sum();
        equal.iter().for_each(|&(_, index)| ends[index] = &path[path.len() + 1 - with_slashes..]);
    }
    ends
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_just_enough_folders() {
        let paths = ["/p/x/util.c", "/p/y/util.c", "/p/main.c", "/q/x/util.c", "/p/main.c", "util.c"];
        let ends = ["p/x/util.c", "y/util.c", "main.c", "q/x/util.c", "main.c", "util.c"];
        assert_eq!(distinguishing_ends(&paths), ends);
    }
}
