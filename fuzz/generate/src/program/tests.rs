use arbitrary::Unstructured;
use mirfuzz_target::Arch;

use super::data::{
    Action, Binary, Operand, Operation, Place, Region, Statement, Variable, VariableId,
};
use super::types::Type;
use super::{Answer, DEFAULT_SIZE, Platform, Program, generate, module, seeded};

fn platforms() -> impl Iterator<Item = Platform> {
    let of_release = |release| {
        Arch::ALL
            .into_iter()
            .flat_map(move |arch| Platform::all_of(arch, release))
    };
    [14, 22].into_iter().flat_map(of_release)
}

fn platform(triple: &str) -> Platform {
    Platform {
        triple: triple.to_owned(),
        cpu: String::new(),
        features: String::new(),
        release: 22,
    }
}

/// The evaluator panics on an access out of bounds, and on a branch on an unknown value.
#[test]
fn programs_are_sound_and_most_of_what_they_store_is_known() {
    let (mut known, mut unknown) = (0, 0);
    for (seed, platform) in platforms().enumerate() {
        for number in 0..40 {
            let program = seeded(&platform, DEFAULT_SIZE, seed as u64, number);
            assert!(program.is_sound(), "{}", module(&platform, [&program]));
            let answer = program.answer(&platform);
            known += answer
                .0
                .iter()
                .filter(|byte| byte.is_some_and(|byte| byte != 0))
                .count();
            unknown += answer.0.iter().filter(|byte| byte.is_none()).count();
            assert_eq!(answer.to_string().parse(), Ok(answer));
        }
    }
    assert!(known > unknown, "{known} known, {unknown} unknown");
}

#[test]
fn any_bytes_give_a_program() {
    let platform = platform("x86_64");
    for bytes in [&[][..], &[0; 900], &[255; 900], &[128; 30]] {
        let program = generate(&platform, DEFAULT_SIZE, &mut Unstructured::new(bytes));
        program.answer(&platform);
        assert!(module(&platform, [&program]).contains("ret void"));
    }
}

#[test]
fn edited_programs_can_be_run_and_shrink_to_nothing() {
    for (number, platform) in platforms().enumerate().step_by(5) {
        let mut program = seeded(&platform, 12, 1, number as u64);
        for (_, edited) in program.edited(0) {
            edited.answer(&platform);
            edited.cost(&platform);
        }
        loop {
            let cost = program.cost(&platform);
            let smaller = program
                .edited(0)
                .find(|(_, edited)| edited.cost(&platform) < cost);
            let Some((_, smaller)) = smaller else { break };
            program = smaller;
        }
        assert_eq!(
            program.cost(&platform).0,
            6,
            "{}",
            module(&platform, [&program])
        );
    }
}

/// Stores `left / right`.
fn division(left: Operand, right: Operand) -> Program {
    let mut program = generate(&platform("x86_64"), 0, &mut Unstructured::new(&[]));
    let quotient = VariableId(program.variables.len());
    program.variables.push(Variable {
        ty: Type::I32,
        is_sure: false,
    });
    let divide = Action {
        operation: Operation::Binary(Binary::SDiv),
        results: vec![quotient],
        operands: vec![left, right],
        place: None,
    };
    let store = Action {
        operation: Operation::Store,
        results: Vec::new(),
        operands: vec![Operand::Variable(quotient)],
        place: Some(Place {
            region: Region::Output,
            offset: 0,
            index: None,
            is_volatile: false,
        }),
    };
    program.body = vec![Statement::Action(divide), Statement::Action(store)];
    program
}

#[test]
fn the_answer_follows_the_order_of_bytes_and_leaves_poison_open() {
    let number = |number: i32| Operand::splat(Type::I32, number as u128);
    let program = division(number(-700), number(7));
    assert_eq!(program.answer(&platform("x86_64")).to_string(), "9cffffff");
    assert_eq!(program.answer(&platform("s390x")).to_string(), "ffffff9c");
    let open = division(Operand::poison(Type::I32), number(7));
    assert_eq!(open.answer(&platform("x86_64")).to_string(), "........");
    assert!(open.is_sound());
    assert!(!division(number(7), Operand::poison(Type::I32)).is_sound());
}

#[test]
fn only_known_bytes_are_compared() {
    let answer = Answer(vec![Some(1), None, Some(3)]);
    assert_eq!(answer.first_difference(&[1, 9, 3]), None);
    assert_eq!(answer.first_difference(&[1, 9, 4]), Some(2));
    assert_eq!(answer.first_difference(&[1]), Some(2));
}
