use super::{Batch, Prepared};

/// What [`Session::execute`](crate::Session::execute) runs: text, a [`Prepared`] or a [`Batch`]. It is sealed.
pub trait Statement: sealed::Sealed {}

pub(crate) mod sealed {
    use super::{Batch, Prepared};

    #[derive(Debug)]
    pub enum Source<'a> {
        Text(&'a str),
        Prepared(&'a Prepared),
        Batch(&'a Batch),
    }

    pub trait Sealed {
        #[doc(hidden)]
        fn source(&self) -> Source<'_>;
    }
}

use sealed::{Sealed, Source};

macro_rules! statements {
    ($($statement:ty => $variant:ident,)*) => {$(
        impl Statement for $statement {}

        impl Sealed for $statement {
            #[inline]
            fn source(&self) -> Source<'_> {
                Source::$variant(self)
            }
        }
    )*};
}

statements! {
    str => Text,
    String => Text,
    std::sync::Arc<str> => Text,
    std::borrow::Cow<'_, str> => Text,
    Prepared => Prepared,
    Batch => Batch,
}

impl<S: Statement + ?Sized> Statement for &S {}

impl<S: Statement + ?Sized> Sealed for &S {
    #[inline]
    fn source(&self) -> Source<'_> {
        (**self).source()
    }
}

impl<S: Statement + ?Sized> Statement for &mut S {}

impl<S: Statement + ?Sized> Sealed for &mut S {
    fn source(&self) -> Source<'_> {
        (**self).source()
    }
}
