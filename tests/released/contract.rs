//! The contract may only grow, as CONTRIBUTING.md says.

use std::collections::BTreeMap;

use wit_parser::{Function, Handle, Resolve, Stability, Type, TypeDefKind, WorldItem};

use crate::support::repository;

/// Every type, function, import and export by its name, with its shape and the minor version that it came in.
type Items = BTreeMap<String, (String, u64)>;

fn since(stability: &Stability) -> u64 {
    if let Stability::Stable { since, .. } = stability { since.minor } else { 0 }
}

fn name_of(resolve: &Resolve, of: &Type) -> String {
    let Type::Id(id) = of else { return format!("{of:?}") };
    let definition = &resolve.types[*id];
    definition.name.clone().unwrap_or_else(|| shape_of(resolve, &definition.kind))
}

fn shape_of(resolve: &Resolve, kind: &TypeDefKind) -> String {
    let name = |of: &Type| name_of(resolve, of);
    let optional = |of: &Option<Type>| of.as_ref().map(name).unwrap_or_default();
    let parts: Vec<String> = match kind {
        TypeDefKind::Record(it) => {
            it.fields.iter().map(|f| format!("{}: {}", f.name, name(&f.ty))).collect()
        }
        TypeDefKind::Variant(it) => {
            it.cases.iter().map(|c| format!("{}: {}", c.name, optional(&c.ty))).collect()
        }
        TypeDefKind::Enum(it) => it.cases.iter().map(|case| case.name.clone()).collect(),
        TypeDefKind::Flags(it) => it.flags.iter().map(|flag| flag.name.clone()).collect(),
        TypeDefKind::Tuple(it) => it.types.iter().map(name).collect(),
        TypeDefKind::Result(it) => vec![optional(&it.ok), optional(&it.err)],
        TypeDefKind::Option(of) | TypeDefKind::List(of) | TypeDefKind::Type(of) => vec![name(of)],
        TypeDefKind::Handle(Handle::Own(id) | Handle::Borrow(id)) => vec![name(&Type::Id(*id))],
        TypeDefKind::Resource => Vec::new(),
        other => panic!("this test cannot compare a {}", other.as_str()),
    };
    format!("{}<{}>", kind.as_str(), parts.join(", "))
}

fn signature(resolve: &Resolve, function: &Function) -> String {
    let parameters =
        function.params.iter().map(|it| format!("{}: {}", it.name, name_of(resolve, &it.ty)));
    let result = function.result.as_ref().map(|result| name_of(resolve, result));
    format!("{:?} -> {result:?}", parameters.collect::<Vec<_>>())
}

fn items(resolve: &Resolve) -> Items {
    let mut items = Items::new();
    for (_, interface) in resolve.interfaces.iter() {
        let owner = interface.name.as_ref().unwrap();
        for (name, &id) in &interface.types {
            let definition = &resolve.types[id];
            let minor = since(&interface.stability).max(since(&definition.stability));
            items.insert(format!("{owner}.{name}"), (shape_of(resolve, &definition.kind), minor));
        }
        for (name, function) in &interface.functions {
            let minor = since(&interface.stability).max(since(&function.stability));
            items.insert(format!("{owner}.{name}"), (signature(resolve, function), minor));
        }
    }
    for (_, world) in resolve.worlds.iter() {
        let interface = |item: &WorldItem| match item {
            WorldItem::Interface { id, .. } => &resolve.interfaces[*id],
            _ => panic!("the world {} has something other than an interface", world.name),
        };
        for import in world.imports.values().map(interface) {
            let name = format!("{} imports {:?}", world.name, import.name);
            items.insert(name, (String::new(), since(&import.stability)));
        }
        // One item for them all, since a plugin would lack any that were added.
        let exports = world.exports.values().map(interface);
        let exports: BTreeMap<_, Vec<_>> =
            exports.map(|it| (&it.name, it.functions.keys().collect())).collect();
        items.insert(format!("{} exports", world.name), (format!("{exports:?}"), 0));
    }
    items
}

fn parse(text: &str) -> Items {
    // The files were joined in the order of their names, and a single file starts with its package.
    let (package, rest): (Vec<&str>, Vec<&str>) =
        text.lines().partition(|line| line.starts_with("package "));
    let mut resolve = Resolve::default();
    resolve.push_str("contract.wit", &[package, rest].concat().join("\n")).unwrap();
    items(&resolve)
}

/// The names of the items that have changed or gone, and of those that came without a later `@since`.
fn breaches(released: &Items, current: &Items) -> Vec<String> {
    let changed =
        released.iter().filter(|(name, item)| current.get(*name).map(|it| &it.0) != Some(&item.0));
    let latest = released.values().map(|item| item.1).max().unwrap();
    let undated =
        current.iter().filter(|(name, item)| !released.contains_key(*name) && item.1 <= latest);
    changed.chain(undated).map(|(name, _)| name.clone()).collect()
}

/// The files of `wit/` at each release, without comments and empty lines.
const RELEASES: [&str; 2] =
    [include_str!("contract-1.0.0.txt"), include_str!("contract-1.1.0.txt")];

#[test]
fn the_contract_has_only_grown() {
    let mut resolve = Resolve::default();
    resolve.push_dir(repository("wit")).unwrap();
    for released in RELEASES {
        assert_eq!(breaches(&parse(released), &items(&resolve)), [""; 0]);
    }
}

#[test]
fn a_breach_would_show() {
    let (released, dated) = (RELEASES[1], "@since(version = 1.0.0) more: func();");
    for (old, new, expected) in [
        ("next: u64,", "next: u64, more: bool,", "redis.page"),
        (
            "acknowledge: func(count: u64)",
            "acknowledge: func(count: u32)",
            "redis.[method]inbox.acknowledge",
        ),
        ("interface redis {", "interface redis { more: func();", "redis.more"),
        ("interface ledger {", "interface ledger { more: func();", "ledger.more"),
        ("interface sink {", &format!("interface sink {{ {dated}"), "sink-plugin exports"),
    ] {
        let found = breaches(&parse(released), &parse(&released.replace(old, new)));
        assert!(found.iter().any(|name| name == expected), "{new}: {found:?}");
    }
}
