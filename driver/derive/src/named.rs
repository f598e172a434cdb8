//! What `Values` and `Encode` share: a struct's fields, listed by name.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Index, Type};

use crate::input::{Field, Input, Struct};

/// Implements the trait `named`, with the struct's own fields first and then those of each flattened one.
pub(crate) fn expand(input: &Input, fields: &Struct, named: &TokenStream) -> TokenStream {
    let head = input.writing_impl(named.clone(), named);
    let own_count = fields.own.len();
    let indices: Vec<_> = (0..own_count).collect();
    let names: Vec<_> = fields.own.iter().map(|field| &field.name).collect();
    // Errors point at the field's type. With its whole span, `self` would not resolve inside a user's own macro.
    let at = |ty: &Type| Span::call_site().located_at(ty.span());
    let values = fields.own.iter().map(|Field { ident, ty, .. }| quote_spanned!(at(ty)=> &self.#ident));
    let inner: Vec<_> = fields.flattened.iter().map(|Field { ty, .. }| quote!(<#ty as #named>)).collect();
    let flattened: Vec<_> = fields.flattened.iter().map(|field| &field.ident).collect();
    quote! {
        #head {
            #[inline]
            fn count(&self) -> usize {
                #own_count #(+ #inner::count(&self.#flattened))*
            }

            #[inline]
            fn position(&self, __name: &str) -> ::core::option::Option<usize> {
                match __name {
                    #(#names => return ::core::option::Option::Some(#indices),)*
                    _ => {}
                }
                let __before = #own_count;
                #(
                    if let ::core::option::Option::Some(__index) = #inner::position(&self.#flattened, __name) {
                        return ::core::option::Option::Some(__before + __index);
                    }
                    let __before = __before + #inner::count(&self.#flattened);
                )*
                ::core::option::Option::None
            }

            #[inline]
            fn entry(&self, __index: usize) -> ::core::option::Option<(&str, &dyn __types::Encode)> {
                match __index {
                    #(#indices => return ::core::option::Option::Some((#names, #values)),)*
                    _ => {}
                }
                let __index = __index - #own_count;
                #(
                    let __count = #inner::count(&self.#flattened);
                    if __index < __count {
                        return #inner::entry(&self.#flattened, __index);
                    }
                    let __index = __index - __count;
                )*
                ::core::option::Option::None
            }
        }
    }
}

/// The fields of a tuple struct, as a tuple of references.
pub(crate) fn borrowed_tuple(types: &[Type]) -> TokenStream {
    let indices = (0..types.len()).map(Index::from);
    quote!((#(&self.#indices,)*))
}
