//! Weights from huggingface.co.

use super::atomic;
use crate::error::{At, ensure};
use crate::{Error, Result};
use std::env::var_os;
use std::path::PathBuf;
use std::time::Duration;
use ureq::tls::{RootCerts, TlsConfig};

/// The most bytes in a download. ResNet-50 has 102 million.
const MAX_BYTES: u64 = 2 << 30;

/// The local copy of a model's `model.safetensors`, which is downloaded the first time.
///
/// `HF_ENDPOINT` names a mirror, and the copy is kept under `XDG_CACHE_HOME` or `~/.cache`.
///
/// # Errors
/// If the name is not `owner/model`, or the download fails.
pub fn fetch(name: &str) -> Result<PathBuf> {
    let plain = |part: &str| {
        part.starts_with(char::is_alphanumeric)
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    ensure!(
        name.split_once('/').is_some_and(|(owner, model)| plain(owner) && plain(model)),
        "this is neither a .safetensors file nor a name such as timm/resnet50.a1_in1k"
    );
    let cache =
        var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let path = cache.unwrap_or_else(std::env::temp_dir).join("psigan").join(name).join("model.safetensors");
    if !path.exists() {
        let endpoint = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
        let url = format!("{}/{name}/resolve/main/model.safetensors", endpoint.trim_end_matches('/'));
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
        let agent = ureq::Agent::config_builder()
            .tls_config(tls)
            .timeout_global(Some(Duration::from_secs(1800)))
            .timeout_connect(Some(Duration::from_secs(30)))
            .build()
            .new_agent();
        let bytes = agent
            .get(&url)
            .call()
            .and_then(|mut reply| reply.body_mut().with_config().limit(MAX_BYTES).read_to_vec());
        let bytes = bytes.map_err(Error::new).at(&url)?;
        safetensors::SafeTensors::deserialize(&bytes).map_err(Error::new).at(&url)?;
        atomic::write(&path, bytes)?;
    }
    Ok(path)
}
