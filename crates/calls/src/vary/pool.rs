//! The values that calls were seen to take.

use std::collections::{BTreeMap, BTreeSet};

use crate::catalog::Catalog;
use crate::seeds::{Seeds, examples};
use crate::value::{Call, Value};

#[derive(Default)]
pub(crate) struct Pool {
    /// By the function and the name of its parameter.
    pub arguments: BTreeMap<(u32, String), Vec<Value>>,
    /// By the name of a parameter or a map's key.
    pub by_name: BTreeMap<String, Vec<Value>>,
    pub texts: Vec<String>,
    /// By their class, and by the classes whose methods they received.
    pub objects: BTreeMap<String, Vec<Value>>,
    /// Calls of methods, by their class.
    pub methods: BTreeMap<String, Vec<Call>>,
}

fn add<K: Ord, V: Clone + PartialEq>(map: &mut BTreeMap<K, Vec<V>>, key: K, value: &V) {
    let values = map.entry(key).or_default();
    if values.len() < 200 && !values.contains(value) {
        values.push(value.clone());
    }
}

impl Pool {
    pub fn of(catalog: &Catalog, seeds: &Seeds) -> Self {
        let (mut pool, mut texts) = (Self::default(), BTreeSet::new());
        let inputs = || seeds.inputs.values().flat_map(|inputs| inputs.iter().step_by(1 + inputs.len() / 150));
        for input in inputs() {
            pool.add_call(catalog, &input.call);
            let owner = catalog.of_call(&input.call).and_then(|function| function.owner.clone());
            owner
                .zip(input.receiver.as_ref())
                .into_iter()
                .for_each(|(owner, receiver)| add(&mut pool.objects, owner, receiver));
        }
        for method in catalog.callable().filter(|function| function.has_receiver()) {
            examples(catalog, method).iter().for_each(|call| pool.add_call(catalog, call));
        }
        for part in inputs().flat_map(|input| input.values()).chain(&catalog.hints.test_literals).flat_map(Value::parts)
        {
            match part {
                Value::Text(text) => _ = texts.insert(text.clone()),
                Value::Made(made) => add(&mut pool.objects, made.call.name.last().into(), part),
                Value::Name(name) => add(&mut pool.objects, name.first().into(), part),
                Value::Map(entries) => {
                    let named = entries
                        .iter()
                        .filter_map(|(key, value)| if let Value::Text(key) = key { Some((key, value)) } else { None });
                    named.for_each(|(key, value)| add(&mut pool.by_name, key.clone(), value));
                }
                _ => {}
            }
        }
        Self { texts: texts.into_iter().collect(), ..pool }
    }

    fn add_call(&mut self, catalog: &Catalog, call: &Call) {
        let Some(function) = catalog.of_call(call) else { return };
        for (place, value) in call.values().enumerate() {
            let name = function.parameter(call, place).map_or(place.to_string(), |parameter| parameter.name.clone());
            add(&mut self.by_name, name.clone(), value);
            add(&mut self.arguments, (function.id, name), value);
        }
        function
            .owner
            .iter()
            .filter(|_| function.has_receiver())
            .for_each(|owner| add(&mut self.methods, owner.clone(), call));
    }
}
