//! Short names for paths that still tell them apart.

/// For each path, the fewest last components that no different path ends in.
pub fn distinguishing_ends<'a>(paths: &[&'a str]) -> Vec<&'a str> {
    // Read backwards, a path shares its longest end with one of its neighbours.
    let mut sorted = paths.to_vec();
    sorted.sort_unstable_by(|a, b| a.rsplit('/').cmp(b.rsplit('/')));
    sorted.dedup();
    let shared = |a: &str, b: &str| a.rsplit('/').zip(b.rsplit('/')).take_while(|(a, b)| a == b).count();
    let end_of = |&path: &&'a str| {
        let at = sorted.partition_point(|other| other.rsplit('/').lt(path.rsplit('/')));
        let neighbours = sorted[..at].last().into_iter().chain(sorted.get(at + 1));
        let common = neighbours.map(|other| shared(path, other)).max().unwrap_or(0);
        path.rmatch_indices('/').nth(common).map_or(path, |(slash, _)| &path[slash + 1..])
    };
    paths.iter().map(end_of).collect()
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
