//! The flags that name more secrets, which several subcommands share.

use clap::Args;
use mcp_testkit_client::Masker;

use crate::failure::Failure;

#[derive(Args)]
pub(crate) struct MaskFlags {
    /// Also mask what stands under this key; repeatable
    #[arg(long, value_name = "KEY")]
    mask_key: Vec<String>,
    /// Also mask this text wherever it stands; repeatable
    #[arg(long, value_name = "TEXT")]
    mask_value: Vec<String>,
    /// Do not take this key for the name of a secret; repeatable
    #[arg(long, value_name = "KEY")]
    no_mask_key: Vec<String>,
}

impl MaskFlags {
    pub(crate) fn masker(&self) -> Result<Masker, Failure> {
        if self
            .mask_value
            .iter()
            .any(|value| value.chars().count() < 4)
        {
            return Err(Failure::usage(
                "a --mask-value needs at least four characters",
            ));
        }
        let mut masker = Masker::new();
        for key in &self.mask_key {
            masker = masker.with_key(key);
        }
        for value in &self.mask_value {
            masker = masker.with_value(value);
        }
        for key in &self.no_mask_key {
            masker = masker.except_key(key);
        }
        Ok(masker)
    }
}
