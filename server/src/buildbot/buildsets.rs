//! Fetches the buildsets of the builds whose properties do not say what they built.
//!
//! Only a buildset shows a patch, a parent build or a second codebase. Most schedulers never give any of these, so one
//! buildset of each scheduler is looked at, and the others only if that one had something to say.

use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::{
    Client, Error,
    wire::{RemoteBuild, RemoteBuildset},
};

/// Triggered builds are followed up through so many parents.
const DEEPEST_PARENT: usize = 4;

/// For each scheduler that has been looked at, whether its buildsets are needed.
#[derive(Default)]
pub struct Schedulers(Mutex<HashMap<String, bool>>);

impl Schedulers {
    /// Gives the builds that need it their buildset, and says which were triggered by a forced build.
    pub async fn complete(&self, client: &Client, builds: &mut [RemoteBuild]) -> Result<(), Error> {
        self.add_buildsets(client, builds).await?;
        let parent_of = |build: &RemoteBuild| build.buildset.as_ref()?.parent;
        let mut parents: HashMap<u32, Option<u32>> = builds.iter().map(|build| (build.id, parent_of(build))).collect();
        let mut forced: HashSet<u32> = builds.iter().filter(|build| build.is_forced()).map(|build| build.id).collect();
        for _ in 0..DEEPEST_PARENT {
            let missing =
                parents.values().flatten().copied().filter(|id| !parents.contains_key(id)).unique().collect_vec();
            let mut found = client.builds_with_properties(&missing).await?;
            self.add_buildsets(client, &mut found).await?;
            parents.extend(missing.iter().map(|id| (*id, None)));
            parents.extend(found.iter().map(|build| (build.id, parent_of(build))));
            forced.extend(found.iter().filter(|build| build.is_forced()).map(|build| build.id));
        }
        for build in builds {
            let ancestors = std::iter::successors(parent_of(build), |id| *parents.get(id)?);
            build.has_a_forced_parent = ancestors.take(DEEPEST_PARENT).any(|id| forced.contains(&id));
        }
        Ok(())
    }

    async fn add_buildsets(&self, client: &Client, builds: &mut [RemoteBuild]) -> Result<(), Error> {
        let is_new = |build: &&mut RemoteBuild| !build.is_forced() && !self.lock().contains_key(build.scheduler());
        let mut samples =
            builds.iter_mut().filter(is_new).unique_by(|build| build.scheduler().to_owned()).collect_vec();
        fetch_into(client, &mut samples).await?;
        for sample in samples {
            let is_needed = sample.buildset.as_ref().is_some_and(|buildset| !buildset.is_plain());
            self.lock().insert(sample.scheduler().to_owned(), is_needed);
        }
        // A force form can have a field for a patch.
        let needs_it = |build: &RemoteBuild| build.is_forced() || self.lock().get(build.scheduler()) == Some(&true);
        let mut others = builds.iter_mut().filter(|build| build.buildset.is_none() && needs_it(build)).collect_vec();
        fetch_into(client, &mut others).await
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, bool>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn fetch_into(client: &Client, builds: &mut [&mut RemoteBuild]) -> Result<(), Error> {
    let requests = client.requests(&builds.iter().filter_map(|build| build.request).unique().collect_vec()).await?;
    let buildset_ids: HashMap<u32, u32> =
        requests.iter().filter_map(|request| Some((request.id, request.buildset?))).collect();
    let buildsets = client.buildsets(&buildset_ids.values().copied().sorted().dedup().collect_vec()).await?;
    let buildsets: HashMap<u32, RemoteBuildset> =
        buildsets.into_iter().map(|buildset| (buildset.id, buildset)).collect();
    for build in builds {
        build.buildset = build.request.and_then(|request| buildsets.get(buildset_ids.get(&request)?)).cloned();
    }
    Ok(())
}
