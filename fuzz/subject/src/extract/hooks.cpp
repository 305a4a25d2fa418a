// What a target's hooks say of its opcodes, as the JSON form of mirfuzz_ir::target::Hooks.
// Each answer comes from building an instruction, handing it to the hook, and reading the result.
// This text follows table.cpp in one translation unit.
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/TargetFrameLowering.h"
#include "llvm/CodeGen/TargetLowering.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include <optional>
#include <set>

// Hooks expect what a compiler would give them, and may crash on less. That is no answer.
static bool survives(function_ref<void()> question) { return CrashRecoveryContext().RunSafely(question); }

struct Prober {
  using Immediates = std::function<int64_t(unsigned)>;
  struct Commuted {
    unsigned opcode;
    std::map<unsigned, int64_t> immediates;
  };

  MachineFunction &function;
  const TargetRegisterInfo &tri;
  const TargetInstrInfo &tii;
  MachineBasicBlock *block = nullptr;
  std::map<std::pair<unsigned, unsigned>, Register> registers;

  explicit Prober(MachineFunction &function)
      : function(function), tri(*function.getSubtarget().getRegisterInfo()),
        tii(*function.getSubtarget().getInstrInfo()) {
    function.getRegInfo().freezeReservedRegs(
#if LLVM_VERSION_MAJOR < 19
        function
#endif
    );
    startAfresh();
  }

  void startAfresh() { function.push_back(block = function.CreateMachineBasicBlock()); }

  bool ask(function_ref<void()> question) {
    bool answered = survives([&] {
      question();
      block->clear();
    });
    if (!answered)
      startAfresh();
    return answered;
  }

  // AMDGPU's MIR has only pseudos; the rest are their encodings.
  bool occursInMir(const MCInstrDesc &desc) {
    return desc.getOpcode() > TargetOpcode::GENERIC_OP_END &&
           (desc.isPseudo() || !function.getTarget().getTargetTriple().isAMDGCN());
  }

  Register virtualRegister(const TargetRegisterClass *rc, unsigned place) {
    Register &reg = registers[{rc->getID(), place}];
    if (!reg)
      reg = function.getRegInfo().createVirtualRegister(rc);
    return reg;
  }

  // Each register operand gets a virtual register of its own.
  MachineInstr &build(const MCInstrDesc &desc, const Immediates &immediates) {
    auto builder = BuildMI(*block, block->end(), DebugLoc(), desc);
    for (unsigned index = 0; index < desc.getNumOperands(); ++index) {
      auto *rc = operandClass(function, desc, index);
      auto *usable = tri.getAllocatableClass(rc);
      if (rc)
        builder->addOperand(function, MachineOperand::CreateReg(usable ? virtualRegister(usable, index) : Register(),
                                                                index < desc.getNumDefs()));
      else
        builder.addImm(immediates(index));
    }
    for (MachineOperand &operand : builder->implicit_operands())
      if (operand.isDef())
        operand.setIsDead();
    return *builder;
  }

  std::optional<Commuted> commute(const MCInstrDesc &desc, unsigned a, unsigned b, const Immediates &immediates) {
    std::optional<Commuted> result;
    ask([&] {
      MachineInstr &inst = build(desc, immediates);
      SmallVector<MachineOperand> old(inst.explicit_operands());
      unsigned first = a, second = b;
      if (!tii.findCommutedOpIndices(inst, first, second) || tii.commuteInstruction(inst, false, a, b) != &inst ||
          inst.getNumExplicitOperands() != old.size())
        return;
      std::swap(old[a], old[b]);
      Commuted commuted{inst.getOpcode(), {}};
      for (unsigned index = 0; index < old.size(); ++index) {
        const MachineOperand &now = inst.getOperand(index);
        if (now.isImm() && old[index].isImm())
          commuted.immediates[index] = now.getImm();
        else if (!now.isReg() || !old[index].isReg() || now.getReg() != old[index].getReg())
          return;
      }
      result = commuted;
    });
    return result;
  }

  static Json commutation(unsigned opcode, unsigned a, unsigned b, unsigned becomes, Json immediates) {
    return Object{{"opcode", opcode}, {"operands", Array{a, b}}, {"becomes", becomes}, {"immediates", immediates}};
  }

  // The pairs of immediates that change places, if that is all that happens to them.
  std::optional<Array> exchanges(const MCInstrDesc &desc, unsigned a, unsigned b, const Commuted &model,
                                 std::optional<unsigned> control = std::nullopt, int64_t setting = 0) {
    std::optional<std::map<unsigned, unsigned>> sources;
    for (int64_t base : {1, 38, 107}) {
      auto value = [&](unsigned index) { return index == control ? setting : base + index; };
      auto result = commute(desc, a, b, value);
      if (!result || result->opcode != model.opcode)
        return std::nullopt;
      std::map<unsigned, unsigned> from;
      for (auto [index, immediate] : result->immediates)
        if (index != control)
          from[index] = immediate - base;
      if (sources && *sources != from)
        return std::nullopt;
      sources = from;
    }
    Array pairs;
    for (auto [index, source] : *sources) {
      if (!sources->count(source) || sources->at(source) != index)
        return std::nullopt;
      if (index < source)
        pairs.push_back(Array{index, source});
    }
    return pairs;
  }

  void describe(const MCInstrDesc &desc, unsigned a, unsigned b, Array &all) {
    std::optional<unsigned> last;
    for (unsigned index = 0; index < desc.getNumOperands(); ++index)
      if (!operandClass(function, desc, index))
        last = index;
    // A control byte comes last, and may decide whether the exchange is allowed and what it needs.
    std::map<unsigned, Array> byOpcode;
    std::optional<Commuted> zeros;
    int64_t values = !last ? 1 : function.getTarget().getTargetTriple().isAMDGCN() ? 8 : 256, unaffected = 0;
    for (int64_t value = 0; value < values; ++value) {
      auto result = commute(desc, a, b, [&](unsigned index) { return index == last ? value : 0; });
      if (!result)
        continue;
      int64_t sum = 0, now = last ? result->immediates[*last] : 0;
      for (auto [index, immediate] : result->immediates)
        sum += std::abs(immediate);
      if (value == 0 && sum == 0)
        zeros = result;
      unaffected += zeros && result->opcode == zeros->opcode && sum == value;
      if (sum == std::abs(now) && (isInt<8>(now) || isUInt<8>(now)))
        byOpcode[result->opcode].push_back(Array{value, now & 0xff});
    }
    auto pairs = unaffected == values ? exchanges(desc, a, b, *zeros) : std::nullopt;
    if (pairs)
      return all.push_back(commutation(desc.getOpcode(), a, b, zeros->opcode, Object{{"Exchanged", std::move(*pairs)}}));
    for (auto &[becomes, map] : byOpcode) {
      auto others = exchanges(desc, a, b, {becomes, {}}, last, *map.front().getAsArray()->front().getAsInteger());
      Object mapped{{"operand", last.value_or(0)}, {"values", std::move(map)}, {"others_free", others && others->empty()}};
      all.push_back(commutation(desc.getOpcode(), a, b, becomes, Object{{"Mapped", std::move(mapped)}}));
    }
  }

  Array commutations() {
    Array all;
    for (unsigned opcode = 0; opcode < tii.getNumOpcodes(); ++opcode) {
      const MCInstrDesc &desc = tii.get(opcode);
      if (!desc.isCommutable() || !occursInMir(desc))
        continue;
      auto isSource = [&](unsigned index) {
        return desc.operands()[index].OperandType != MCOI::OPERAND_MEMORY &&
               tri.getAllocatableClass(operandClass(function, desc, index));
      };
      for (unsigned b = desc.getNumDefs(); b < desc.getNumOperands(); ++b)
        for (unsigned a = desc.getNumDefs(); a < b; ++a)
          if (isSource(a) && isSource(b))
            describe(desc, a, b, all);
    }
    return all;
  }

  int slotFor(const TargetRegisterClass &rc) {
    return function.getFrameInfo().CreateSpillStackObject(std::max(tri.getSpillSize(rc), 1u), Align(64));
  }

  // The opcode that has a stack slot in the place of `count` operands, and is otherwise the same.
  void fold(const MCInstrDesc &desc, unsigned first, unsigned count, Array &all) {
    ask([&] {
      MachineInstr &inst = build(desc, [](unsigned) { return 0x9b; });
      Register reg = inst.getOperand(first).getReg();
      SmallVector<unsigned> places{first};
      if (count == 2) {
        inst.getOperand(first + 1).setReg(reg);
        places.push_back(first + 1);
      }
      SmallVector<MachineOperand> old(inst.explicit_operands());
      MachineInstr *folded = tii.foldMemoryOperand(inst, places, slotFor(*function.getRegInfo().getRegClass(reg)));
      if (!folded || block->size() != 2 || folded->getNumExplicitOperands() + count <= old.size())
        return;
      unsigned length = folded->getNumExplicitOperands() + count - old.size();
      for (unsigned index = 0; index < folded->getNumExplicitOperands(); ++index) {
        const MachineOperand &now = folded->getOperand(index);
        bool fits = index < first             ? now.isIdenticalTo(old[index])
                    : index == first          ? now.isFI()
                    : index >= first + length ? now.isIdenticalTo(old[index - length + count])
                    : now.isImm()             ? uint64_t(now.getImm()) <= 1
                                              : now.isReg() && !now.getReg();
        if (!fits)
          return;
      }
      bool loads = count == 2 || first >= desc.getNumDefs();
      bool isInverse = tii.getOpcodeAfterMemoryUnfold(folded->getOpcode(), loads, first < desc.getNumDefs()) == desc.getOpcode();
      all.push_back(Object{{"opcode", folded->getOpcode()}, {"unfolded", desc.getOpcode()}, {"first", first},
                           {"registers", count}, {"address_operands", length}, {"is_inverse", isInverse}});
    });
  }

  Array folds() {
    Array all;
    for (unsigned opcode = 0; opcode < tii.getNumOpcodes(); ++opcode) {
      const MCInstrDesc &desc = tii.get(opcode);
      if (!occursInMir(desc) || desc.mayLoad() || desc.mayStore() || desc.isVariadic())
        continue;
      for (unsigned index = 0; index < desc.getNumOperands(); ++index) {
        if (!tri.getAllocatableClass(operandClass(function, desc, index)) || desc.getOperandConstraint(index, MCOI::TIED_TO) >= 0)
          continue;
        bool tied = index + 1 < desc.getNumOperands() && desc.getOperandConstraint(index + 1, MCOI::TIED_TO) == int(index);
        fold(desc, index, tied ? 2 : 1, all);
      }
    }
    return all;
  }

  void spill(const TargetRegisterClass &rc, bool reloads, std::map<unsigned, Object> &all) {
    ask([&] {
      Register reg = function.getRegInfo().createVirtualRegister(&rc);
#if LLVM_VERSION_MAJOR >= 22
#define CLASS &rc
#else
#define CLASS &rc, &tri
#endif
      if (reloads)
        tii.loadRegFromStackSlot(*block, block->end(), reg, slotFor(rc), CLASS, Register());
      else
        tii.storeRegToStackSlot(*block, block->end(), reg, false, slotFor(rc), CLASS, Register());
      if (block->size() != 1 || !block->front().mayLoadOrStore())
        return;
      const MachineInstr &inst = block->front();
      SmallVector<unsigned> values, slots;
      Array immediates;
      for (unsigned index = 0; index < inst.getNumExplicitOperands(); ++index) {
        const MachineOperand &operand = inst.getOperand(index);
        if (operand.isReg() && operand.getReg().isVirtual())
          values.append(operand.getReg() == reg && !operand.getSubReg() ? 1 : 2, index);
        else if (operand.isFI())
          slots.push_back(index);
        else if (operand.isImm())
          immediates.push_back(operand.getImm());
      }
      auto known = all.find(inst.getOpcode());
      int64_t bytes = tri.getSpillSize(rc);
      if (values.size() == 1 && slots.size() == 1 && (known == all.end() || *known->second.getInteger("bytes") < bytes))
        all[inst.getOpcode()] = Object{{"opcode", inst.getOpcode()}, {"register", values[0]}, {"slot", slots[0]},
                                       {"class", rc.getID()}, {"bytes", bytes}, {"immediates", std::move(immediates)}};
    });
  }

  Array spills() {
    std::map<unsigned, Object> byOpcode;
    for (auto *rc : tri.regclasses())
      if (rc->isAllocatable() && rc->getNumRegs() > 0)
        for (bool reloads : {false, true})
          spill(*rc, reloads, byOpcode);
    Array all;
    for (auto &entry : byOpcode)
      all.push_back(std::move(entry.second));
    return all;
  }
};

// A function that is optimised for size folds more.
static Object hooks(MachineFunction &plain, MachineFunction &small) {
  CrashRecoveryContext::Enable();
  install_fatal_error_handler([](void *, const char *, bool) { abort(); });
  const TargetSubtargetInfo &subtarget = plain.getSubtarget();
  auto optional = [](unsigned reg) { return reg ? Json(row(reg)) : Json(nullptr); };
  Prober prober(plain);
  return Object{{"commutations", prober.commutations()},
                {"folds", Prober(small).folds()},
                {"spills", prober.spills()},
                {"stack_pointer", optional(subtarget.getTargetLowering()->getStackPointerRegisterToSaveRestore())},
                {"local_area_offset", subtarget.getFrameLowering()->getOffsetOfLocalArea()},
                {"stack_alignment", subtarget.getFrameLowering()->getStackAlign().value()}};
}
