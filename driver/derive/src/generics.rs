//! The head of a generated `impl`: its lifetimes and bounds.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Generics, Lifetime, Type, parse_quote};

use crate::attributes::Fallback;
use crate::input::{Field, Input, Shape};

impl Input {
    /// `impl … for …` for a trait that writes. Flattened fields must implement `flattened`.
    pub(crate) fn writing_impl(&self, implemented: TokenStream, flattened: &TokenStream) -> TokenStream {
        self.head(self.bounded(&quote!(__types::Encode), flattened), &implemented)
    }

    /// `impl … for …` for a trait that reads, and borrows for [`cell_lifetime`](Self::cell_lifetime).
    pub(crate) fn reading_impl(&self, implemented: TokenStream) -> TokenStream {
        let cell = self.cell_lifetime();
        let implemented = quote!(#implemented<#cell>);
        let mut generics = self.bounded(&quote!(__types::Decode<#cell>), &implemented);
        if self.generics.lifetimes().next().is_none() {
            generics.params.insert(0, parse_quote!(#cell));
        }
        let predicates = &mut generics.make_where_clause().predicates;
        for other in self.generics.lifetimes().skip(1).map(|parameter| &parameter.lifetime) {
            predicates.push(parse_quote!(#cell: #other));
        }
        if let Shape::Struct(fields) = &self.shape {
            for Field { ty, default, .. } in fields.own.iter().chain(&fields.skipped) {
                if matches!(default, Some(Fallback::Trait)) && self.is_generic(ty.to_token_stream()) {
                    predicates.push(parse_quote!(#ty: ::core::default::Default));
                }
            }
        }
        self.head(generics, &implemented)
    }

    /// The lifetime of the page that is read: the item's first, if it has one.
    pub(crate) fn cell_lifetime(&self) -> Lifetime {
        self.generics.lifetimes().next().map_or_else(|| parse_quote!('__cell), |first| first.lifetime.clone())
    }

    fn head(&self, generics: Generics, implemented: &TokenStream) -> TokenStream {
        let (ident, (_, arguments, _)) = (&self.ident, self.generics.split_for_impl());
        let (parameters, _, where_clause) = generics.split_for_impl();
        quote!(#[automatically_derived] impl #parameters #implemented for #ident #arguments #where_clause)
    }

    /// Bounds only the fields that are generic, so that a mistake in another is reported at the field itself.
    fn bounded(&self, own: &TokenStream, flattened: &TokenStream) -> Generics {
        let bounds: Vec<(&Type, &TokenStream)> = match &self.shape {
            Shape::Struct(fields) => {
                let flattened = fields.flattened.iter().map(|field| (&field.ty, flattened));
                fields.own.iter().map(|field| (&field.ty, own)).chain(flattened).collect()
            }
            Shape::Tuple(types) => types.iter().map(|ty| (ty, own)).collect(),
            Shape::TextEnum(_) | Shape::NumberEnum(_) => Vec::new(),
        };
        let mut generics = self.generics.clone();
        for (ty, bound) in bounds.into_iter().filter(|(ty, _)| self.is_generic(ty.to_token_stream())) {
            generics.make_where_clause().predicates.push(parse_quote!(#ty: #bound));
        }
        generics
    }

    fn is_generic(&self, tokens: TokenStream) -> bool {
        tokens.into_iter().any(|token| match token {
            TokenTree::Ident(ident) => self.generics.type_params().any(|parameter| parameter.ident == ident),
            TokenTree::Group(group) => self.is_generic(group.stream()),
            TokenTree::Punct(_) | TokenTree::Literal(_) => false,
        })
    }
}
