//! Reading `#[visible(…)]` and `#[computed(…)]`.

use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Expr, ExprLit, Ident, Lit, LitStr, Meta, Token};

pub(super) const VISIBLE: &str = "visible";
pub(super) const COMPUTED: &str = "computed";

pub(super) enum Audience {
    Everyone,
    Gm,
    Nobody,
    OwnerOfKey,
    OwnerIn(Ident),
    When(Expr),
}

#[derive(Default)]
pub(super) struct Mark {
    pub audiences: Vec<Audience>,
    pub each: bool,
    pub shown_as: Option<Expr>,
    pub otherwise: Option<Expr>,
    pub name: Option<LitStr>,
    pub under: Option<LitStr>,
    pub prefix: Option<Expr>,
}

pub(super) struct Computed {
    pub name: Ident,
    pub function: Expr,
    pub of: Vec<Ident>,
    pub audiences: Vec<Audience>,
}

impl Mark {
    pub fn for_everyone() -> Self {
        Self {
            audiences: vec![Audience::Everyone],
            ..Self::default()
        }
    }

    pub fn of(attributes: &[Attribute]) -> syn::Result<Option<Self>> {
        let mut marks = named(attributes, VISIBLE);
        let Some(attribute) = marks.next() else {
            return Ok(None);
        };
        if let Some(second) = marks.next() {
            return Err(syn::Error::new_spanned(second, "a field has one mark"));
        }

        let mut mark = Self::default();
        attribute.parse_nested_meta(|word| mark.add(&word))?;
        if mark.audiences.is_empty() {
            let message = "say who may see it: `everyone`, `gm`, `owner`, `when = …` or `nobody`";
            return Err(syn::Error::new_spanned(attribute, message));
        }
        let has_nobody = mark
            .audiences
            .iter()
            .any(|one| matches!(one, Audience::Nobody));
        if has_nobody && mark.audiences.len() > 1 {
            let message = "`nobody` goes with no other audience";
            return Err(syn::Error::new_spanned(attribute, message));
        }
        Ok(Some(mark))
    }

    fn add(&mut self, word: &ParseNestedMeta) -> syn::Result<()> {
        if let Some(audience) = Audience::parse(word)? {
            self.audiences.push(audience);
            return Ok(());
        }
        match text_of(word).as_str() {
            "each" => self.each = true,
            "as" => self.shown_as = Some(word.value()?.parse()?),
            "else" => self.otherwise = Some(word.value()?.parse()?),
            "name" => self.name = Some(word.value()?.parse()?),
            "under" => self.under = Some(word.value()?.parse()?),
            "prefix" => self.prefix = Some(word.value()?.parse()?),
            _ => {
                return Err(word.error(
                    "expected `everyone`, `gm`, `owner`, `when`, `nobody`, \
                     `each`, `as`, `else`, `name`, `under` or `prefix`",
                ));
            }
        }
        Ok(())
    }

    /// Whether no viewer gets even its name.
    pub fn hides_all(&self) -> bool {
        matches!(self.audiences[..], [Audience::Nobody]) && self.otherwise.is_none()
    }

    /// Whether every viewer gets its name.
    pub fn is_always_there(&self) -> bool {
        self.each || self.otherwise.is_some() || includes_everyone(&self.audiences)
    }

    /// Whether everyone sees the field just as it is in the state.
    pub fn changes_nothing(&self) -> bool {
        includes_everyone(&self.audiences)
            && self.shown_as.is_none()
            && self.name.is_none()
            && self.under.is_none()
            && self.prefix.is_none()
    }
}

impl Computed {
    pub fn all_of(attributes: &[Attribute]) -> syn::Result<Vec<Self>> {
        named(attributes, COMPUTED).map(Self::parse).collect()
    }

    fn parse(attribute: &Attribute) -> syn::Result<Self> {
        let mut member = None;
        let mut of = None;
        let mut audiences = Vec::new();
        attribute.parse_nested_meta(|word| {
            if member.is_none() {
                let name = word.path.require_ident()?.clone();
                member = Some((name, word.value()?.parse()?));
            } else if word.path.is_ident("of") {
                let list;
                syn::parenthesized!(list in word.input);
                of = Some(list.parse_terminated(Ident::parse_any, Token![,])?);
            } else {
                let audience = Audience::parse(&word)?;
                audiences.push(audience.ok_or(word.error("expected `of(…)` or an audience"))?);
            }
            Ok(())
        })?;

        let (Some((name, function)), Some(of)) = (member, of) else {
            let message = "expected `#[computed(NAME = FUNCTION, of(FIELD, …))]`";
            return Err(syn::Error::new_spanned(attribute, message));
        };
        if audiences.is_empty() {
            audiences.push(Audience::Everyone);
        }
        Ok(Self {
            name,
            function,
            of: of.into_iter().collect(),
            audiences,
        })
    }
}

impl Audience {
    fn parse(word: &ParseNestedMeta) -> syn::Result<Option<Self>> {
        Ok(Some(match text_of(word).as_str() {
            "everyone" => Self::Everyone,
            "gm" => Self::Gm,
            "nobody" => Self::Nobody,
            "owner" if word.input.peek(Token![=]) => Self::OwnerIn(word.value()?.parse()?),
            "owner" => Self::OwnerOfKey,
            "when" => Self::When(word.value()?.parse()?),
            _ => return Ok(None),
        }))
    }
}

pub(super) fn includes_everyone(audiences: &[Audience]) -> bool {
    audiences
        .iter()
        .any(|one| matches!(one, Audience::Everyone))
}

/// The doc comment, on one line.
pub(super) fn about(attributes: &[Attribute]) -> String {
    let mut lines = Vec::new();
    for attribute in named(attributes, "doc") {
        if let Meta::NameValue(doc) = &attribute.meta
            && let Expr::Lit(ExprLit {
                lit: Lit::Str(line),
                ..
            }) = &doc.value
        {
            lines.push(line.value().trim().to_owned());
        }
    }
    lines.join(" ")
}

pub(super) fn named<'a>(
    attributes: &'a [Attribute],
    name: &'a str,
) -> impl Iterator<Item = &'a Attribute> {
    attributes
        .iter()
        .filter(move |attribute| attribute.path().is_ident(name))
}

fn text_of(word: &ParseNestedMeta) -> String {
    let word = word.path.get_ident();
    word.map(Ident::to_string).unwrap_or_default()
}
