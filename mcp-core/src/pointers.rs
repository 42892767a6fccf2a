//! Lets a plugin be given behind a pointer, so that its owner can keep a handle on it or choose it
//! at run time.

/// Implements a trait for `Arc<T>` and `Box<T>`, by passing on each of the methods listed.
///
/// List the plain methods and then the async ones, those with a default too: one that is left out
/// would run its default in place of the plugin's own. Write `impl Trait beside closures` for a
/// trait that closures implement. The box of a closure is a closure, so that gets `Box<dyn Trait>`
/// only.
#[doc(hidden)]
#[macro_export]
macro_rules! forward_through_pointers {
    ($(#[$attribute:meta])* impl $name:ident $methods:tt) => {
        $crate::forward_through_pointers!(
            @one [$(#[$attribute])* impl<T: $name + ?Sized> $name for ::std::sync::Arc<T>] $methods
        );
        $crate::forward_through_pointers!(
            @one [$(#[$attribute])* impl<T: $name + ?Sized> $name for Box<T>] $methods
        );
    };
    ($(#[$attribute:meta])* impl $name:ident beside closures $methods:tt) => {
        $crate::forward_through_pointers!(
            @one [$(#[$attribute])* impl<T: $name + ?Sized> $name for ::std::sync::Arc<T>] $methods
        );
        $crate::forward_through_pointers!(
            @one [$(#[$attribute])* impl $name for Box<dyn $name>] $methods
        );
        $crate::forward_through_pointers!(
            @one [$(#[$attribute])* impl $name for Box<dyn $name + Send + Sync>] $methods
        );
    };
    (@one [$($head:tt)*] {
        $(fn $plain:ident(&self $(, $a:ident: $a_type:ty)* $(,)?) $(-> $a_result:ty)?;)*
        $(async fn $waiting:ident(&self $(, $b:ident: $b_type:ty)* $(,)?) $(-> $b_result:ty)?;)*
    }) => {
        $($head)* {
            $(fn $plain(&self $(, $a: $a_type)*) $(-> $a_result)? {
                (**self).$plain($($a),*)
            })*
            $(async fn $waiting(&self $(, $b: $b_type)*) $(-> $b_result)? {
                (**self).$waiting($($b),*).await
            })*
        }
    };
}
