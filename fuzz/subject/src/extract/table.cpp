// What LLVM's tables say of one processor, as the JSON form of mirfuzz_ir::target::Table.
// The extractor builds against LLVM 17 and later.
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include <map>

using namespace llvm;
using json::Array;
using json::Object;
using Json = json::Value;

// LLVM numbers registers and indexes from 1, and the table from 0.
static int64_t row(unsigned number) { return int64_t(number) - 1; }
static Json lanes(LaneBitmask mask) { return uint64_t(mask.getAsInteger()); }
static Json classId(const TargetRegisterClass *rc) { return rc ? Json(rc->getID()) : Json(nullptr); }
static Json bitCount(unsigned bits) { return bits >= 0xffff ? Json(nullptr) : Json(bits); }

template <typename Registers> static Array rows(const Registers &registers) {
  Array all;
  for (unsigned reg : registers)
    all.push_back(row(reg));
  return all;
}

static const TargetRegisterClass *operandClass(MachineFunction &function, const MCInstrDesc &desc, unsigned index) {
  const TargetSubtargetInfo &subtarget = function.getSubtarget();
#if LLVM_VERSION_MAJOR >= 22
  return subtarget.getInstrInfo()->getRegClass(desc, index);
#else
  return subtarget.getInstrInfo()->getRegClass(desc, index, subtarget.getRegisterInfo(), function);
#endif
}

struct Extractor {
  MachineFunction &plain;
  const TargetRegisterInfo &tri;
  const TargetInstrInfo &tii;
  BitVector reserved, reservedInAll, reservedInAny;
  std::vector<std::vector<const TargetRegisterClass *>> classesOf;

  Extractor(MachineFunction &plain, ArrayRef<MachineFunction *> others)
      : plain(plain), tri(*plain.getSubtarget().getRegisterInfo()), tii(*plain.getSubtarget().getInstrInfo()),
        reserved(tri.getReservedRegs(plain)), reservedInAll(reserved), reservedInAny(reserved),
        classesOf(tri.getNumRegs()) {
    for (auto *other : others) {
      reservedInAll &= tri.getReservedRegs(*other);
      reservedInAny |= tri.getReservedRegs(*other);
    }
    for (auto *rc : tri.regclasses())
      for (unsigned reg : *rc)
        classesOf[reg].push_back(rc);
    for (auto &classes : classesOf)
      llvm::stable_sort(classes, [](auto *a, auto *b) { return a->getNumRegs() < b->getNumRegs(); });
  }

  int64_t bits(const TargetRegisterClass &rc) {
    return TypeSize(
#if LLVM_VERSION_MAJOR >= 18
               tri.getRegSizeInBits(rc)
#else
               tri.getRegSizeInBits(rc), false
#endif
                   )
        .getKnownMinValue();
  }

  Json reg(unsigned reg) {
    std::map<unsigned, LaneBitmask> unitLanes;
    for (MCRegUnitMaskIterator it(reg, &tri); it.isValid(); ++it)
      unitLanes[unsigned((*it).first)] = (*it).second.any() ? (*it).second : LaneBitmask::getAll();
    std::map<unsigned, unsigned> byIndex;
    for (MCSubRegIndexIterator it(reg, &tri); it.isValid(); ++it)
      byIndex[it.getSubRegIndex()] = it.getSubReg();
    Array units, parts;
    for (auto [unit, mask] : unitLanes)
      units.push_back(Array{unit, lanes(mask)});
    for (auto [index, part] : byIndex)
      parts.push_back(Array{row(index), row(part)});
    int64_t size = 0;
    for (auto *rc : classesOf[reg])
      size = std::max(size, bits(*rc));
    bool calleeSaved = false;
    for (auto *saved = tri.getCalleeSavedRegs(&plain); saved && *saved; ++saved)
      calleeSaved |= tri.isSubRegisterEq(*saved, reg);
#if LLVM_VERSION_MAJOR >= 20
    bool artificial = tri.isArtificial(reg);
#else
    bool artificial = false;
#endif
    return Object{{"name", StringRef(tri.getName(reg)).lower()},
                  {"units", std::move(units)},
                  {"sub_regs", std::move(parts)},
                  {"bits", size},
                  {"reserved", reservedInAll.test(reg)},
                  {"frame_reserved", reservedInAny.test(reg) && !reservedInAll.test(reg)},
                  {"constant", tri.isConstantPhysReg(reg)},
                  {"artificial", artificial},
                  {"callee_saved", calleeSaved}};
  }

  // LLVM's own composition gives an arbitrary answer for pairs that no register has.
  std::map<unsigned, std::map<unsigned, unsigned>> compositions() {
    std::map<unsigned, std::map<unsigned, unsigned>> all;
    unsigned count = tri.getNumSubRegIndices();
    BitVector seen(count * count);
    for (unsigned reg = 1; reg < tri.getNumRegs(); ++reg) {
      DenseMap<unsigned, unsigned> indexOf;
      for (MCSubRegIndexIterator it(reg, &tri); it.isValid(); ++it)
        indexOf[it.getSubReg()] = it.getSubRegIndex();
      for (auto [part, outer] : indexOf)
        for (MCSubRegIndexIterator inner(part, &tri); inner.isValid(); ++inner) {
          unsigned pair = outer * count + inner.getSubRegIndex();
          if (unsigned both = seen[pair] ? 0 : indexOf.lookup(inner.getSubReg())) {
            seen.set(pair);
            all[outer][inner.getSubRegIndex()] = both;
          }
        }
    }
    return all;
  }

  Json subReg(unsigned index, const std::map<unsigned, unsigned> &inners) {
    Array composed, laneMap;
    LaneBitmask innerLanes = inners.empty() ? LaneBitmask::getLane(0) : LaneBitmask::getNone();
    for (auto [inner, both] : inners) {
      composed.push_back(Array{row(inner), row(both)});
      innerLanes |= tri.getSubRegIndexLaneMask(inner);
    }
    LaneBitmask own = tri.getSubRegIndexLaneMask(index);
    for (unsigned lane = 0; lane < 64; ++lane)
      if ((innerLanes & LaneBitmask::getLane(lane)).any()) {
        LaneBitmask outer = tri.composeSubRegIndexLaneMask(index, LaneBitmask::getLane(lane)) & own;
        laneMap.push_back(Array{lane, lanes(inners.empty() ? own : outer)});
      }
    return Object{{"name", StringRef(tri.getSubRegIndexName(index)).str()},
                  {"lanes", lanes(own)},
                  {"offset", bitCount(tri.getSubRegIdxOffset(index))},
                  {"bits", bitCount(tri.getSubRegIdxSize(index))},
                  {"compositions", std::move(composed)},
                  {"lane_map", std::move(laneMap)}};
  }

  const TargetRegisterClass *partClass(const TargetRegisterClass &rc, unsigned index) {
    if (rc.getNumRegs() == 0)
      return nullptr;
    const TargetRegisterClass *best = nullptr;
    for (auto *candidate : classesOf[tri.getSubReg(rc.getRegister(0), index)]) {
      if (best && candidate->getNumRegs() > best->getNumRegs())
        break;
      // Of two classes with the same registers, the sub-class is the smaller.
      if ((!best || best->hasSubClass(candidate)) && tri.getMatchingSuperRegClass(&rc, candidate, index) == &rc)
        best = candidate;
    }
    return best;
  }

  Json regClass(const TargetRegisterClass &rc) {
    std::vector<unsigned> members(rc.begin(), rc.end()), order;
    llvm::sort(members);
    if (rc.isAllocatable())
      for (unsigned reg : rc.getRawAllocationOrder(plain))
        if (!reserved.test(reg))
          order.push_back(reg);
    // A class aligned to less than a byte has no meaningful value here.
    uint64_t alignment = tri.getSpillAlign(rc).value();
    Array subClasses, parts;
    for (auto *other : tri.regclasses())
      if (rc.hasSubClassEq(other))
        subClasses.push_back(other->getID());
    for (unsigned index = 1; index < tri.getNumSubRegIndices(); ++index)
      if (tri.getSubClassWithSubReg(&rc, index) == &rc)
        parts.push_back(Array{row(index), classId(partClass(rc, index))});
    return Object{{"name", StringRef(tri.getRegClassName(&rc)).lower()},
                  {"bits", bits(rc)},
                  {"spill_bytes", tri.getSpillSize(rc)},
                  {"spill_alignment", alignment <= 4096 ? alignment : 1},
                  {"lanes", lanes(rc.getLaneMask())},
                  {"allocatable", rc.isAllocatable()},
                  {"covered_by_sub_regs", rc.CoveredBySubRegs},
                  {"has_disjoint_sub_regs", rc.HasDisjunctSubRegs},
                  {"regs", rows(members)},
                  {"allocation_order", rows(order)},
                  {"sub_classes", std::move(subClasses)},
                  {"parts", std::move(parts)},
                  {"widest", classId(rc.isAllocatable() ? tri.getLargestLegalSuperClass(&rc, plain) : nullptr)}};
  }

  Json mask(StringRef name, const uint32_t *bits) {
    std::vector<unsigned> preserved;
    for (unsigned reg = 1; reg < tri.getNumRegs(); ++reg)
      if (bits[reg / 32] >> reg % 32 & 1)
        preserved.push_back(reg);
    return Object{{"name", name.lower()}, {"preserved", rows(preserved)}};
  }

  Json operand(const MCInstrDesc &desc, unsigned index) {
    const MCOperandInfo &info = desc.operands()[index];
    const char *kind = info.isGenericType()                           ? "Generic"
                       : info.OperandType == MCOI::OPERAND_REGISTER  ? "Register"
                       : info.OperandType == MCOI::OPERAND_IMMEDIATE ? "Immediate"
                       : info.OperandType == MCOI::OPERAND_MEMORY    ? "Memory"
                       : info.OperandType == MCOI::OPERAND_PCREL     ? "PcRelative"
                                                                     : "Other";
    auto *rc = operandClass(plain, desc, index);
    int tied = desc.getOperandConstraint(index, MCOI::TIED_TO);
    return Object{{"kind", kind},
                  {"class", classId(rc)},
                  {"tied_def", tied < 0 ? Json(nullptr) : Json(tied)},
                  {"early_clobber", desc.getOperandConstraint(index, MCOI::EARLY_CLOBBER) != -1},
                  {"predicate", info.isPredicate()},
                  {"optional_def", info.isOptionalDef()}};
  }

  // Flag bits move between releases, so they travel by name.
  Json description(const MCInstrDesc &desc) {
    std::pair<bool, const char *> known[] = {
        {desc.isVariadic(), "VARIADIC"},
        {desc.variadicOpsAreDefs(), "VARIADIC_DEFS"},
        {desc.isTerminator(), "TERMINATOR"},
        {desc.isBranch(), "BRANCH"},
        {desc.isIndirectBranch(), "INDIRECT_BRANCH"},
        {desc.isBarrier(), "BARRIER"},
        {desc.isReturn(), "RETURN"},
        {desc.isCall(), "CALL"},
        {desc.mayLoad(), "MAY_LOAD"},
        {desc.mayStore(), "MAY_STORE"},
        {desc.hasUnmodeledSideEffects(), "SIDE_EFFECTS"},
        {desc.isCommutable(), "COMMUTABLE"},
        {desc.isPredicable(), "PREDICABLE"},
        {desc.isRematerializable(), "REMATERIALIZABLE"},
        {desc.isAsCheapAsAMove(), "CHEAP_AS_MOVE"},
        {desc.isMoveImmediate(), "MOVE_IMMEDIATE"},
        {desc.isMoveReg(), "MOVE_REGISTER"},
        {desc.isCompare(), "COMPARE"},
        {desc.isSelect(), "SELECT"},
        {desc.isConvertibleTo3Addr(), "CONVERTIBLE_TO_THREE_ADDRESS"},
        {desc.isConvergent(), "CONVERGENT"},
        {desc.isPseudo(), "PSEUDO"},
        {desc.isMetaInstruction(), "META"},
        {desc.isPreISelOpcode(), "GENERIC"},
        {desc.hasDelaySlot(), "DELAY_SLOT"},
        {desc.mayRaiseFPException(), "MAY_RAISE_FP_EXCEPTION"},
        {desc.getOpcode() == tii.getCallFrameSetupOpcode(), "FRAME_SETUP"},
        {desc.getOpcode() == tii.getCallFrameDestroyOpcode(), "FRAME_DESTROY"}};
    std::string flags;
    for (auto [set, name] : known)
      if (set)
        flags += (flags.empty() ? "" : " | ") + std::string(name);
    Array operands;
    for (unsigned index = 0; index < desc.getNumOperands(); ++index)
      operands.push_back(operand(desc, index));
    return Object{{"flags", flags},
                  {"def_count", desc.getNumDefs()},
                  {"operands", std::move(operands)},
                  {"implicit_defs", rows(desc.implicit_defs())},
                  {"implicit_uses", rows(desc.implicit_uses())}};
  }

  Object table() {
    Array regs, subRegs, classes, masks, descriptions, opcodes;
    for (unsigned number = 1; number < tri.getNumRegs(); ++number)
      regs.push_back(reg(number));
    auto inners = compositions();
    for (unsigned index = 1; index < tri.getNumSubRegIndices(); ++index)
      subRegs.push_back(subReg(index, inners[index]));
    for (auto *rc : tri.regclasses())
      classes.push_back(regClass(*rc));
    for (auto [name, bits] : zip(tri.getRegMaskNames(), tri.getRegMasks()))
      masks.push_back(mask(name, bits));
    std::map<std::string, unsigned> positions;
    for (unsigned opcode = 0; opcode < tii.getNumOpcodes(); ++opcode) {
      Json described = description(tii.get(opcode));
      auto [entry, fresh] = positions.emplace(formatv("{0}", described).str(), descriptions.size());
      if (fresh)
        descriptions.push_back(std::move(described));
      opcodes.push_back(Array{tii.getName(opcode).str(), entry->second});
    }
    return Object{{"release", LLVM_VERSION_MAJOR},
                  {"tracks_lanes", plain.getRegInfo().subRegLivenessEnabled()},
                  {"unit_count", tri.getNumRegUnits()},
                  {"regs", std::move(regs)},
                  {"sub_regs", std::move(subRegs)},
                  {"classes", std::move(classes)},
                  {"masks", std::move(masks)},
                  {"descriptions", std::move(descriptions)},
                  {"opcodes", std::move(opcodes)}};
  }
};
