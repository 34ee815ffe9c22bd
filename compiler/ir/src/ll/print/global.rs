//! Top-level entities, and the headers of functions.

use std::fmt::{self, Display, Formatter, from_fn};

use super::leaf::{address_space, params};
use super::metadata::Context;
use super::{Printer, optional, when};
use crate::ll::*;

/// Anything but a function.
pub(super) fn entity(f: &mut Formatter<'_>, entity: &Entity, context: Context<'_>) -> fmt::Result {
    match entity {
        Entity::Variable(variable) => self::variable(f, variable, context),
        Entity::Alias(alias) => {
            let Alias { name, props, is_ifunc, ty, target } = &**alias;
            let keyword = if *is_ifunc { "ifunc" } else { "alias" };
            write!(f, "@{name} ={}{} {keyword} {ty}, {target}", linkage(props), addressing(props))?;
            write!(f, "{}{}", placement(props, ", "), context.attachments(", ", &props.attachments))
        }
        Entity::Type(name, Type::Struct(ty)) if ty.name.as_ref() == Some(name) => {
            write!(f, "%{name} = type {}", ty.body())
        }
        Entity::Type(name, ty) => write!(f, "%{name} = type {ty}"),
        Entity::Comdat(name, selection) => write!(f, "${name} = comdat {selection}"),
        Entity::AttributeGroup(number, attributes) => {
            write!(f, "attributes #{number} = {{")?;
            attributes.0.iter().try_for_each(|attribute| match attribute {
                Attribute::Known(
                    kind @ (AttrKind::Align | AttrKind::AlignStack),
                    AttrArg::Int(bytes),
                ) => {
                    write!(f, " {kind}={bytes}")
                }
                _ => write!(f, " {attribute}"),
            })?;
            f.write_str(" }")
        }
        Entity::Node(number, node) => write!(f, "!{number} = {}", context.node(node)),
        Entity::NamedMetadata(name, nodes) => write!(f, "!{name} = !{{{}}}", context.list(nodes)),
        Entity::Triple(text) => write!(f, "target triple = {text}"),
        Entity::DataLayout(text) => write!(f, "target datalayout = {text}"),
        Entity::SourceFilename(text) => write!(f, "source_filename = {text}"),
        Entity::ModuleAsm(text) => write!(f, "module asm {text}"),
        Entity::Function(_) | Entity::Ignored | Entity::Invalid => Ok(()),
    }
}

fn linkage(props: &GlobalProps) -> impl Display {
    from_fn(|f| {
        write!(f, "{}{}", optional(" ", props.linkage), when(props.dso_local, " dso_local"))?;
        write!(f, "{}{}", optional(" ", props.visibility), optional(" ", props.dll_storage))
    })
}

fn addressing(props: &GlobalProps) -> impl Display {
    from_fn(|f| {
        match props.thread_local {
            Some(ThreadLocal::GeneralDynamic) => f.write_str(" thread_local")?,
            Some(model) => write!(f, " thread_local({model})")?,
            None => {}
        }
        optional(" ", props.unnamed_addr).fmt(f)
    })
}

fn placement(props: &GlobalProps, separator: &str) -> impl Display {
    from_fn(move |f| {
        for (word, text) in [("section", &props.section), ("partition", &props.partition)] {
            text.iter().try_for_each(|text| write!(f, "{separator}{word} {text}"))?;
        }
        props.comdat.iter().try_for_each(|name| write!(f, "{separator}comdat(${name})"))?;
        props.align.iter().try_for_each(|align| write!(f, "{separator}align {align}"))
    })
}

fn variable(f: &mut Formatter<'_>, variable: &Variable, context: Context<'_>) -> fmt::Result {
    let Variable { name, props, ty, .. } = variable;
    write!(
        f,
        "@{name} ={}{}{}",
        linkage(props),
        addressing(props),
        address_space(props.address_space, 0)
    )?;
    f.write_str(when(variable.externally_initialized, " externally_initialized"))?;
    write!(f, " {} {ty}", if variable.is_constant { "constant" } else { "global" })?;
    write!(f, "{}", optional(" ", variable.initializer.as_ref().map(Constant::untyped)))?;
    write!(f, "{}", optional(", code_model ", variable.code_model.as_ref()))?;
    variable.sanitizers.iter().try_for_each(|sanitizer| write!(f, ", {sanitizer}"))?;
    write!(
        f,
        "{}{}{}",
        placement(props, ", "),
        context.attachments(", ", &props.attachments),
        variable.attributes
    )
}

impl Printer<'_> {
    /// From `define` or `declare` up to the body.
    pub fn header(&self) -> impl Display {
        from_fn(|f| {
            let function = self.function;
            let Function {
                name, props, signature: Signature { ty, calling_conv, attributes }, ..
            } = function;
            let attachments = self.context().attachments(" ", &props.attachments);
            let is_definition = !function.is_declaration();
            if is_definition {
                f.write_str("define")?
            } else {
                write!(f, "declare{attachments}")?
            }
            let convention = Some(calling_conv).filter(|&&it| it != CallingConv::C);
            write!(
                f,
                "{}{}{} {}",
                linkage(props),
                optional(" ", convention),
                attributes.result,
                ty.result
            )?;
            let args = function.args.iter().enumerate().map(|(index, (arg, data))| {
                let name = optional(" ", is_definition.then(|| self.value(Value::Arg(arg))));
                format!("{}{}{name}", data.ty, attributes.param(index))
            });
            write!(
                f,
                " @{name}({}){}",
                params(args.collect::<Vec<_>>(), ty.variadic),
                addressing(props)
            )?;
            write!(
                f,
                "{}{}",
                address_space(props.address_space, self.program_space),
                attributes.function
            )?;
            write!(f, "{}{}", placement(props, " "), optional(" gc ", function.gc.as_ref()))?;
            write!(f, "{}", optional(" prefix ", function.prefix.as_ref()))?;
            write!(f, "{}", optional(" prologue ", function.prologue.as_ref()))?;
            write!(f, "{}", optional(" personality ", function.personality.as_ref()))?;
            if is_definition { attachments.fmt(f) } else { Ok(()) }
        })
    }
}
