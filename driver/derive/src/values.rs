use proc_macro2::TokenStream;
use quote::quote;

use crate::input::{Input, Shape};
use crate::named;

pub(crate) fn expand(input: &Input) -> syn::Result<TokenStream> {
    let named = quote!(__types::__private::Named<__types::__private::AsValues>);
    let (support, encode, capture) = match &input.shape {
        Shape::Struct(fields) => (
            Some(named::expand(input, fields, &named)),
            quote!(__types::__private::bind_by_name(self, __markers, __out)),
            quote!(__Result::Ok(__types::__private::capture_by_name(self))),
        ),
        Shape::Tuple(types) => {
            let tuple = named::borrowed_tuple(types);
            (
                None,
                quote!(__types::Values::encode(&#tuple, __markers, __out)),
                quote!(__types::Values::capture(&#tuple)),
            )
        }
        Shape::TextEnum(_) | Shape::NumberEnum(_) => return Err(input.needs_struct("Values", "Encode")),
    };
    let head = input.writing_impl(quote!(__types::Values), &named);
    Ok(quote! {
        #support

        #head {
            #[inline]
            fn encode(&self, __markers: &__types::Columns, __out: &mut ::std::vec::Vec<u8>) -> __Result<()> {
                #encode
            }

            fn capture(&self) -> __Result<__types::Captured> {
                #capture
            }
        }
    })
}
