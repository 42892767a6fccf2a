//! Matchers that are written with the user's own Rust types.

use std::{any::type_name, marker::PhantomData};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Condition, Matcher, arg, args, args_containing};
use crate::call::Call;

/// Like [`arg`], for a value of any type that serializes.
///
/// # Panics
///
/// If `value` cannot be written as JSON.
#[track_caller]
pub fn arg_eq(name: &str, value: impl Serialize) -> Condition {
    arg(name, to_json(value))
}

/// Like [`args`], for a value of any type that serializes. A `None` that is written as null is not
/// the same as an absent argument; [`args_where`] compares what the arguments mean.
///
/// ```
/// use mcp_testkit_listener::{Mock, matchers::args_eq};
///
/// #[derive(serde::Serialize)]
/// struct Booking {
///     nights: u32,
/// }
///
/// Mock::tool("book").when(args_eq(Booking { nights: 2 }));
/// ```
///
/// # Panics
///
/// If `arguments` cannot be written as JSON.
#[track_caller]
pub fn args_eq(arguments: impl Serialize) -> Condition {
    args(to_json(arguments))
}

/// Like [`args_containing`], for a value of any type that serializes.
///
/// # Panics
///
/// If `arguments` cannot be written as JSON.
#[track_caller]
pub fn args_including(arguments: impl Serialize) -> Condition {
    args_containing(to_json(arguments))
}

/// Calls whose arguments decode as a `T` for which `accept` returns true.
///
/// ```
/// use mcp_testkit_listener::{Mock, matchers::args_where};
///
/// #[derive(serde::Deserialize)]
/// struct Booking {
///     nights: u32,
/// }
///
/// Mock::tool("book").when(args_where(|booking: Booking| booking.nights > 7));
/// ```
pub fn args_where<T: DeserializeOwned + 'static>(
    accept: impl Fn(T) -> bool + Send + Sync + 'static,
) -> Condition {
    Condition::new(TypedPredicate {
        accept,
        arguments: PhantomData,
    })
}

#[track_caller]
fn to_json(value: impl Serialize) -> Value {
    // By way of text, as a client sends it. `to_value` would widen an `f32` to other digits.
    match serde_json::to_string(&value).and_then(|json| serde_json::from_str(&json)) {
        Ok(json) => json,
        Err(error) => panic!("the expected value cannot be written as JSON: {error}"),
    }
}

struct TypedPredicate<F, T> {
    accept: F,
    arguments: PhantomData<fn(T)>,
}

impl<F, T> Matcher for TypedPredicate<F, T>
where
    F: Fn(T) -> bool + Send + Sync + 'static,
    T: DeserializeOwned + 'static,
{
    fn matches(&self, call: &Call) -> bool {
        call.raw_arguments()
            .decode_within(call.limits())
            .is_ok_and(&self.accept)
    }

    fn describe(&self) -> String {
        format!(
            "/arguments is a {} that meets a predicate",
            type_name::<T>()
        )
    }

    fn explain(&self, call: &Call) -> Vec<String> {
        let reason = match call.raw_arguments().decode_within::<T>(call.limits()) {
            Ok(_) => "the predicate is not met".to_owned(),
            Err(error) => format!("no {}: {}", type_name::<T>(), call.describe_misfit(&error)),
        };
        vec![format!("/arguments: {reason}")]
    }
}
