// Prints what LLVM knows about one processor: a JSON array of the table and the hooks' answers.
// Usage: extractor TRIPLE CPU FEATURES. This text follows hooks.cpp in one translation unit.

int main(int argc, char **argv) {
  if (argc != 4) {
    errs() << "usage: extractor TRIPLE CPU FEATURES\n";
    return 2;
  }
  InitializeAllTargetInfos();
  InitializeAllTargets();
  InitializeAllTargetMCs();
#if LLVM_VERSION_MAJOR >= 21
  Triple triple(Triple::normalize(argv[1]));
#else
  std::string triple = Triple::normalize(argv[1]);
#endif
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  if (!target) {
    errs() << error << "\n";
    return 2;
  }
  TargetMachine *machine = target->createTargetMachine(triple, argv[2], argv[3], TargetOptions(), std::nullopt);
  if (*argv[2] && !machine->getMCSubtargetInfo()->isCPUStringValid(argv[2]))
    return 2;

  LLVMContext context;
  Module module("table", context);
  module.setDataLayout(machine->createDataLayout());
#if LLVM_VERSION_MAJOR >= 20
  MachineModuleInfo functions(machine);
#else
  MachineModuleInfo functions(static_cast<LLVMTargetMachine *>(machine));
#endif
  auto function = [&](const char *framePointer, bool isSmallKernel) -> MachineFunction & {
    auto *type = FunctionType::get(Type::getVoidTy(context), false);
    auto *made = Function::Create(type, Function::ExternalLinkage, "f", module);
    made->addFnAttr("frame-pointer", framePointer);
    if (isSmallKernel) {
      made->setCallingConv(CallingConv::AMDGPU_KERNEL);
      made->addFnAttr("amdgpu-flat-work-group-size", "1,64");
    }
    MachineFunction &lowered = functions.getOrCreateMachineFunction(*made);
    lowered.getFrameInfo().setMaxCallFrameSize(0);
    return lowered;
  };
  // What is reserved depends on the function, so ask about the extremes too.
  MachineFunction &framed = function("all", false);
  framed.getFrameInfo().CreateVariableSizedObject(Align(256), nullptr);
  MachineFunction &roomy = function("none", machine->getTargetTriple().isAMDGCN());

  Object table = Extractor(function("none", false), {&framed, &roomy}).table();
  table["triple"] = argv[1];
  table["cpu"] = argv[2];
  table["features"] = argv[3];
  MachineFunction &small = function("none", false);
  small.getFunction().addFnAttr(Attribute::OptimizeForSize);
  outs() << Json(Array{std::move(table), hooks(function("none", false), small)});
  outs().flush();
  // A hook that crashed may have left a function that cannot be destroyed.
  _Exit(0);
}
